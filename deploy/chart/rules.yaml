# The rules of ../rbac-*.yaml, which Helm cannot read from here. A test compares them.
read:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [daemonsets, controllerrevisions], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events, namespaces], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
# Granted with `read`.
pools:
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [list]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinepools, machinesets], verbs: [list]}
logs:
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
write:
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get, patch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [get, patch]}
  - {apiGroups: [karpenter.sh], resources: [nodepools], verbs: [get, patch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinepools], verbs: [get, patch]}
