{{- if .Values.push.server }}
{{- $push := .Values.push }}
{{- $name := printf "%s-pusher" (include "everynode.name" .) }}
{{- if .Values.rbac.write }}{{ fail "A pusher only reads its cluster: leave rbac.write off" }}{{ end }}
{{- if not $push.tokenSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "everynode.labels" . | nindent 4 }}
data:
  EVERYNODE_TOKEN: {{ required "Set push.token or push.tokenSecret: see docs/push.md" $push.token | b64enc | quote }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "everynode.labels" . | nindent 4 }}
spec:
  replicas: {{ $push.replicas }}
  selector:
    matchLabels:
      {{- include "everynode.selector" . | nindent 6 }}
      app.kubernetes.io/component: pusher
  template:
    {{- /* A new token then makes a new pod at once. A Secret's file can take a minute to change. */}}
    {{- $annotations := dict "checksum/token" (sha256sum (printf "pusher %s" $push.token)) }}
    {{- include "everynode.podHead" (dict "top" . "name" "pusher" "reachesClusters" true "annotations" $annotations) | nindent 4 }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: token
          secret:
            secretName: {{ $push.tokenSecret | default $name | quote }}
            items: [{key: EVERYNODE_TOKEN, path: token}]
            defaultMode: 288 # 0440
        {{- with $push.caConfigMap }}
        - {name: authority, configMap: {name: {{ quote . }}, items: [{key: ca.pem, path: ca.pem}]}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
      containers:
        - name: pusher
          image: {{ include "everynode.image" . | quote }}
          args:
            - push
            - --in-cluster
            - {{ printf "--server=%s" $push.server | quote }}
            - --alive-file=/tmp/alive
            {{- if not $push.logs }}
            - --no-logs
            {{- end }}
          resources: {{ toJson $push.resources }}
          securityContext: {{ include "everynode.containerSecurity" . }}
          env:
            - {name: EVERYNODE_TOKEN_FILE, value: /secrets/token}
            {{- if $push.caConfigMap }}
            - {name: SSL_CERT_FILE, value: /authority/ca.pem}
            {{- end }}
            {{- with $push.proxy }}
            - {name: HTTPS_PROXY, value: {{ quote . }}}
            - {name: HTTP_PROXY, value: {{ quote . }}}
            {{- end }}
            # A proxy is for the way out. The cluster's own API server is reached directly.
            - {name: NO_PROXY, value: "$(KUBERNETES_SERVICE_HOST)"}
            {{- range $name, $value := .Values.settings }}
            - {name: {{ quote $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: token, mountPath: /secrets, readOnly: true}
            {{- if $push.caConfigMap }}
            - {name: authority, mountPath: /authority, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
          livenessProbe:
            # It is touched every few seconds, except during a read, which may take ten minutes.
            exec:
              command: [sh, -c, 'find /tmp/alive -mmin -15 | grep -q .']
            initialDelaySeconds: 60
            periodSeconds: 60
            timeoutSeconds: 5
{{- end }}
