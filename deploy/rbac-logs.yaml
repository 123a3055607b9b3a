# Lets the account of rbac-read.yaml read logs, so that Everynode can quote why an agent fails.
# This covers every pod's log. To allow only some namespaces, put a RoleBinding to this role in each of them,
# in place of the ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: everynode-logs
rules:
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: everynode-logs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: everynode-logs
subjects:
  - kind: ServiceAccount
    name: everynode
    namespace: everynode
