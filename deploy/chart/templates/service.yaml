{{- if not .Values.push.server }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "everynode.name" . }}
  labels: {{- include "everynode.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "everynode.selector" . | nindent 4 }}
    app.kubernetes.io/component: web
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
