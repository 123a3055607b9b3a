apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "everynode.name" . }}
  labels: {{- include "everynode.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
{{- $all := .Files.Get "rules.yaml" | fromYaml }}
{{- range $access, $rules := $all }}
{{- if get $.Values.rbac $access }}
{{- if eq $access "read" }}{{ $rules = concat $rules $all.pools }}{{ end }}
{{- /* These are cluster-wide, and two namespaces may each hold a release of one name. */}}
{{- $name := printf "%s-%s-%s" (include "everynode.name" $) $.Release.Namespace $access }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "everynode.labels" $ | nindent 4 }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "everynode.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - kind: ServiceAccount
    name: {{ include "everynode.name" $ }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}
