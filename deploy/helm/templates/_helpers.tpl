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

{{/* JSON keeps the white space at the end of a file, which toYaml and nindent may not. */}}
{{- define "qbeast-ingest.configData" -}}
config.yaml: |
  {{- toYaml .Values.config | nindent 2 }}
{{- range $name, $text := .Values.files }}
{{ quote $name }}: {{ toJson $text }}
{{- end }}
{{- end }}

{{/*
The ConfigMap is named after all that running pods cannot take in. So a change to any of that rolls them,
and the old ones never read a config that was written for another image, other files or other secrets.
*/}}
{{- define "qbeast-ingest.configMap" -}}
{{- $config := .Values.reloadPipelines | default false | ternary (omit (.Values.config | default dict) "pipelines") .Values.config }}
{{- $pod := include "qbeast-ingest.podSpec" (dict "Values" .Values "Chart" .Chart "Release" .Release "configMap" "") }}
{{- include "qbeast-ingest.name" . }}-{{ list $config .Values.files .Values.workloadIdentity $pod | toJson | sha256sum | trunc 10 }}
{{- end }}
