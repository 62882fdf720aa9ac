{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "qbeast-ingest.name" . }}-dashboard
  {{- include "qbeast-ingest.metadata" . | nindent 2 }}
    {{- with .Values.dashboard.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  qbeast-ingest.json: |
    {{- .Files.Get "dashboards/qbeast-ingest.json" | nindent 4 }}
{{- end }}
