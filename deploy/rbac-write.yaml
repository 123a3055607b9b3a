# What Everynode needs, beyond rbac-read.yaml, to apply changes. An admin must also allow them in Everynode.
# Whoever can patch a DaemonSet can run any pod on every node: leave out the rules that you do not need.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: everynode-write
rules:
  # A pool's labels and taints. Not needed for a cluster whose pools are edited through their provider.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
  # Tolerations, restarts and rollbacks.
  - apiGroups: [apps]
    resources: [daemonsets]
    verbs: [get, patch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, patch]
  # Pools that are objects. An edit of one can replace all its nodes.
  - apiGroups: [karpenter.sh]
    resources: [nodepools]
    verbs: [get, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinepools]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: everynode-write
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: everynode-write
subjects:
  - kind: ServiceAccount
    name: everynode
    namespace: everynode
