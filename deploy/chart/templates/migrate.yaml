{{- if not .Values.push.server }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "everynode.name" . }}-migrate
  labels: {{- include "everynode.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    {{- $process := dict "top" . "name" "migrate" "isJob" true "args" (list "migrate" "--no-input") "resources" .Values.tasks.resources }}
    {{- include "everynode.pod" $process | nindent 4 }}
{{- end }}
