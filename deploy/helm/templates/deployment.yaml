apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "qbeast-ingest.name" . }}
  {{- include "qbeast-ingest.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "qbeast-ingest.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "qbeast-ingest.labels" . | nindent 8 }}
        {{- if dig "workloadIdentity" "azure" "clientId" "" .Values.AsMap }}
        azure.workload.identity/use: "true"
        {{- end }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        checksum/config: {{ toYaml .Values.config | sha256sum | quote }}
        {{- /* A pod is given its identity only when it is created. */}}
        checksum/identity: {{ toYaml .Values.workloadIdentity | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "qbeast-ingest.serviceAccount" . }}
      # The daemon never calls Kubernetes, and cloud identity mounts a token of its own.
      automountServiceAccountToken: false
      # A Service's variables would begin with QBEAST_INGEST_, as settings do.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: qbeast-ingest
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --config=/etc/qbeast-ingest/config.yaml
            - --listen=:{{ .Values.port }}
            - --set=key_cache.directory=/var/cache/qbeast-ingest
          {{- range $key := list "env" "envFrom" "resources" "securityContext" }}
          {{- with get $.Values $key }}
          {{- dict $key . | toYaml | nindent 10 }}
          {{- end }}
          {{- end }}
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
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: config, mountPath: /etc/qbeast-ingest, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            - { name: key-cache, mountPath: /var/cache/qbeast-ingest }
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ .Values.existingConfigMap | default (include "qbeast-ingest.name" .) }}
        - name: tmp
          emptyDir:
            {{- toYaml .Values.temporaryVolume | nindent 12 }}
        - name: key-cache
          {{- .Values.keyCacheVolume | default (dict "emptyDir" (dict "sizeLimit" "12Gi")) | toYaml | nindent 10 }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
