{{- define "everynode.name" -}}
{{- $name := ternary .Release.Name (printf "%s-everynode" .Release.Name) (contains "everynode" .Release.Name) -}}
{{ $name | trunc 54 | trimSuffix "-" }}
{{- end }}

{{- define "everynode.selector" -}}
app.kubernetes.io/name: everynode
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "everynode.labels" -}}
{{ include "everynode.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "everynode.image" -}}
{{ required "Set image.repository: see docs/operating.md" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* The start of every pod template. Takes the root as `top`, and the process's name, isJob and reachesClusters. */}}
{{- define "everynode.podHead" -}}
{{- $values := .top.Values -}}
metadata:
  labels:
    {{- include "everynode.labels" .top | nindent 4 }}
    app.kubernetes.io/component: {{ .name }}
    {{- with $values.podLabels }}{{ toYaml . | nindent 4 }}{{ end }}
  annotations: {{ toJson (merge (default dict .annotations) $values.podAnnotations) }}
spec:
  {{- if .reachesClusters }}
  serviceAccountName: {{ include "everynode.name" .top }}
  {{- else }}
  automountServiceAccountToken: false
  {{- end }}
  restartPolicy: {{ ternary "Never" "Always" (default false .isJob) }}
  enableServiceLinks: false
  imagePullSecrets: {{ toJson $values.image.pullSecrets }}
  nodeSelector: {{ toJson $values.nodeSelector }}
  tolerations: {{ toJson $values.tolerations }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "everynode.containerSecurity" -}}
{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{/* The pod template of a server's process. Takes what podHead does, and args and resources. */}}
{{- define "everynode.pod" -}}
{{- $values := .top.Values -}}
{{ include "everynode.podHead" . }}
  volumes:
    - {name: data, emptyDir: {}}
    - {name: tmp, emptyDir: {}}
    - name: secrets
      secret:
        secretName: {{ required "Set secret.name: see docs/operating.md" $values.secret.name | quote }}
        defaultMode: 288 # 0440
    {{- if eq .name "apply" }}
    - {name: config, configMap: {name: {{ include "everynode.name" .top }}-config}}
    {{- end }}
    {{- with $values.extraVolumes }}{{ toYaml . | nindent 4 }}{{ end }}
  containers:
    - name: {{ .name }}
      image: {{ include "everynode.image" .top | quote }}
      args: {{ toJson .args }}
      resources: {{ toJson .resources }}
      securityContext: {{ include "everynode.containerSecurity" . }}
      env:
        - {name: EVERYNODE_DATA_DIR, value: /data}
        - name: EVERYNODE_BASE_URL
          value: {{ required "Set baseUrl: see docs/operating.md" $values.baseUrl | quote }}
        - name: EVERYNODE_PUSHER_IMAGE
          value: {{ include "everynode.image" .top | quote }}
        # Prometheus and other clients in the cluster call the Service, or a pod's address.
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIP}}
        {{- $service := printf "%s.%s" (include "everynode.name" .top) .top.Release.Namespace }}
        - name: EVERYNODE_ALLOWED_HOSTS
          value: "$(POD_IP),[$(POD_IP)],{{ $service }},{{ $service }}.svc,{{ $service }}.svc.cluster.local,{{ $values.settings.EVERYNODE_ALLOWED_HOSTS }}"
        {{- range concat $values.secret.keys $values.secret.extraKeys }}
        - {name: {{ . }}_FILE, value: /secrets/{{ . }}}
        {{- end }}
        {{- range $name, $value := omit $values.settings "EVERYNODE_ALLOWED_HOSTS" }}
        - {name: {{ quote $name }}, value: {{ quote $value }}}
        {{- end }}
        {{- with $values.extraEnv }}{{ toYaml . | nindent 8 }}{{ end }}
      volumeMounts:
        - {name: data, mountPath: /data}
        - {name: tmp, mountPath: /tmp}
        - {name: secrets, mountPath: /secrets, readOnly: true}
        {{- if eq .name "apply" }}
        - {name: config, mountPath: /config, readOnly: true}
        {{- end }}
        {{- with $values.extraVolumeMounts }}{{ toYaml . | nindent 8 }}{{ end }}
      {{- if eq .name "web" }}
      ports:
        - {name: http, containerPort: 8000}
      startupProbe:
        httpGet: &healthz {path: /healthz, port: http}
        periodSeconds: 2
        failureThreshold: 60
      readinessProbe: {httpGet: *healthz, timeoutSeconds: 5}
      livenessProbe: {httpGet: *healthz, timeoutSeconds: 10, failureThreshold: 6}
      {{- else if not .isJob }}
      livenessProbe:
        # The process touches this file with each heartbeat.
        exec:
          command: [sh, -c, 'find "$EVERYNODE_DATA_DIR/alive" -mmin -2 | grep -q .']
        initialDelaySeconds: 60
        periodSeconds: 30
        timeoutSeconds: 5
      {{- end }}
{{- end }}
