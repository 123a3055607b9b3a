{{- if and .Values.ingress.enabled (not .Values.push.server) }}
{{- $url := urlParse .Values.baseUrl }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "everynode.name" . }}
  labels: {{- include "everynode.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if eq $url.scheme "https" }}
  tls:
    - hosts: [{{ quote $url.hostname }}]
      {{- with .Values.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  {{- end }}
  rules:
    - host: {{ quote $url.hostname }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "everynode.name" . }}
                port: {name: http}
{{- end }}
