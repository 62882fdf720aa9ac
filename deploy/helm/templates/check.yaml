{{- /* New pipelines reach all the running pods at once, so a Job tries them first. If it fails, the upgrade changes nothing. */}}
{{- $running := and .Values.reloadPipelines (lookup "v1" "ConfigMap" .Release.Namespace (include "qbeast-ingest.configMap" .)) }}
{{- if and $running (not (deepEqual (fromYaml (get $running.data "config.yaml")) (fromYaml (toYaml .Values.config)))) }}
{{- $name := printf "%s-check" (include "qbeast-ingest.name" . | trunc 57 | trimSuffix "-") }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  {{- include "qbeast-ingest.metadata" . | nindent 2 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  {{- include "qbeast-ingest.configData" . | nindent 2 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  {{- include "qbeast-ingest.metadata" . | nindent 2 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  template:
    metadata:
      # With another name, the Service and the disruption budget leave it out.
      labels:
        app.kubernetes.io/name: {{ .Chart.Name }}-check
        app.kubernetes.io/instance: {{ quote .Release.Name }}
        {{- include "qbeast-ingest.podLabels" . | nindent 8 }}
      annotations: {{ .Values.podAnnotations | default dict | toJson }}
    spec:
      restartPolicy: Never
      {{- include "qbeast-ingest.podSpec" (dict "Values" .Values "Chart" .Chart "Release" .Release "configMap" $name "checks" true) | nindent 6 }}
{{- end }}
