{{- if and .Values.config (not .Values.push.server) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "everynode.name" . }}-config
  labels: {{- include "everynode.labels" . | nindent 4 }}
data:
  {{- /* Text from --set-file is kept as it is, so that an error names the right line. */}}
  everynode.yaml: {{ ternary .Values.config (toYaml .Values.config) (kindIs "string" .Values.config) | toJson }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "everynode.name" . }}-apply
  labels: {{- include "everynode.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade
    # It stays until the next upgrade, since its log shows what was changed.
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  backoffLimit: 1
  template:
    {{- $args := concat (list "apply" "/config/everynode.yaml") (ternary (list "--prune") list .Values.pruneConfig) }}
    {{- $process := dict "top" . "name" "apply" "isJob" true "reachesClusters" true "args" $args }}
    {{- include "everynode.pod" (set $process "resources" .Values.tasks.resources) | nindent 4 }}
{{- end }}
