{{- define "qbeast-ingest.name" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "qbeast-ingest.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "qbeast-ingest.labels" -}}
{{ include "qbeast-ingest.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* It ends with the labels, so that a template can add its own. */}}
{{- define "qbeast-ingest.metadata" -}}
namespace: {{ quote .Release.Namespace }}
labels:
  {{- include "qbeast-ingest.labels" . | nindent 2 }}
{{- end }}

{{- define "qbeast-ingest.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (.Values.serviceAccount.create | ternary (include "qbeast-ingest.name" .) "default") -}}
{{- end }}

{{/* The labels that the ServiceMonitor gives this release's series. */}}
{{- define "qbeast-ingest.series" -}}
namespace="{{ .Release.Namespace }}", job="{{ include "qbeast-ingest.name" . }}"
{{- end }}
