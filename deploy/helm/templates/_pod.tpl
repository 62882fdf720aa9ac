{{- define "qbeast-ingest.podLabels" -}}
{{- $labels := deepCopy (.Values.podLabels | default dict) }}
{{- if dig "workloadIdentity" "azure" "clientId" "" .Values.AsMap }}
{{- $_ := set $labels "azure.workload.identity/use" "true" }}
{{- end }}
{{- with $labels }}{{ toYaml . }}{{ end }}
{{- end }}

{{/* Beside Values, Chart and Release it takes configMap, and checks for a pod that only checks that config. */}}
{{- define "qbeast-ingest.podSpec" -}}
serviceAccountName: {{ include "qbeast-ingest.serviceAccount" . }}
# The daemon never calls Kubernetes, and cloud identity mounts a token of its own.
automountServiceAccountToken: false
# A Service's variables would begin with QBEAST_INGEST_, as settings do.
enableServiceLinks: false
terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
{{- with get $.Values $key }}
{{- dict $key . | toYaml | nindent 0 }}
{{- end }}
{{- end }}
containers:
  - name: qbeast-ingest
    image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
    imagePullPolicy: {{ .Values.image.pullPolicy }}
    {{- if .checks }}
    args: [config, check, /etc/qbeast-ingest/config.yaml, --connect]
    {{- else }}
    args:
      - run
      - --config=/etc/qbeast-ingest/config.yaml
      - --listen=:{{ .Values.port }}
      - --set=key_cache.directory=/var/cache/qbeast-ingest
    ports:
      - name: http
        containerPort: {{ .Values.port }}
    livenessProbe:
      httpGet: { path: /healthz, port: http }
      timeoutSeconds: 5
      failureThreshold: 6
    readinessProbe:
      httpGet: { path: /readyz, port: http }
      timeoutSeconds: 5
      periodSeconds: 5
    {{- end }}
    {{- range $key := list "env" "envFrom" "resources" "securityContext" }}
    {{- with get $.Values $key }}
    {{- dict $key . | toYaml | nindent 4 }}
    {{- end }}
    {{- end }}
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
      - { name: config, mountPath: /etc/qbeast-ingest, readOnly: true }
      - { name: tmp, mountPath: /tmp }
      - { name: key-cache, mountPath: /var/cache/qbeast-ingest }
      {{- with .Values.volumeMounts }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
volumes:
  - name: config
    configMap:
      name: {{ quote .configMap }}
  - name: tmp
    emptyDir:
      {{- toYaml .Values.temporaryVolume | nindent 6 }}
  - name: key-cache
    {{- .Values.keyCacheVolume | default (dict "emptyDir" (dict "sizeLimit" "12Gi")) | toYaml | nindent 4 }}
  {{- with .Values.volumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
