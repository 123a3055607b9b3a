# The rules of ../rbac-read.yaml and ../rbac-write.yaml, which Helm cannot read from here. A test compares them.
read:
  - apiGroups: [""]
    resources: [nodes, pods, events, namespaces]
    verbs: [list, watch]
write:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, patch]
