{{- if not .Values.push.server }}
{{- $processes := list
  (dict "name" "web" "args" (list "web" "--bind" "0.0.0.0:8000" "--dual-stack") "reachesClusters" true)
  (dict "name" "polls" "args" (list "worker" "polls") "reachesClusters" true)
  (dict "name" "tasks" "args" (list "worker" "tasks") "reachesClusters" true)
  (dict "name" "beat" "args" (list "beat"))
}}
{{- range $process := $processes }}
{{- $sizing := get $.Values $process.name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "everynode.name" $ }}-{{ $process.name }}
  labels: {{- include "everynode.labels" $ | nindent 4 }}
spec:
  replicas: {{ dig "replicas" 1 $sizing }}
  selector:
    matchLabels:
      {{- include "everynode.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $process.name }}
  template:
    {{- include "everynode.pod" (set (set $process "top" $) "resources" $sizing.resources) | nindent 4 }}
{{- end }}
{{- end }}
