# All that Everynode needs to read a cluster. docs/connecting.md makes a kubeconfig from it.
apiVersion: v1
kind: Namespace
metadata:
  name: everynode
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: everynode
  namespace: everynode
---
# Kubernetes fills in a token that lasts until this Secret is deleted.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: everynode-token
  namespace: everynode
  annotations:
    kubernetes.io/service-account.name: everynode
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: everynode-read
rules:
  # Without watch, every poll lists everything again.
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, controllerrevisions]
    verbs: [list, watch]
  # These only explain failures. Without them, Everynode carries on and says what is missing.
  - apiGroups: [""]
    resources: [events, namespaces]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  # Previews use these to tell which pods could be preempted.
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: everynode-read
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: everynode-read
subjects:
  - kind: ServiceAccount
    name: everynode
    namespace: everynode
