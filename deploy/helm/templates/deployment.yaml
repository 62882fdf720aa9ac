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
        {{- include "qbeast-ingest.podLabels" . | nindent 8 }}
      annotations:
        {{- /* A pod is given its identity only when it is created. */}}
        checksum/identity: {{ toYaml .Values.workloadIdentity | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- $configMap := .Values.existingConfigMap | default (include "qbeast-ingest.configMap" .) }}
      {{- include "qbeast-ingest.podSpec" (dict "Values" .Values "Chart" .Chart "Release" .Release "configMap" $configMap) | nindent 6 }}
