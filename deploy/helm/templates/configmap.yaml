{{- if and .Values.config .Values.existingConfigMap }}
{{- fail "set config or existingConfigMap, not both" }}
{{- else if not (or .Values.config .Values.existingConfigMap) }}
{{- fail "there is nothing to ingest; set config, as in values.yaml, or existingConfigMap" }}
{{- else if .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "qbeast-ingest.name" . }}
  {{- include "qbeast-ingest.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
{{- end }}
