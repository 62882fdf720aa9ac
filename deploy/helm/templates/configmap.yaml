{{- $current := .Values.existingConfigMap | default (include "qbeast-ingest.configMap" .) }}
{{- if and .Values.config .Values.existingConfigMap }}
{{- fail "set config or existingConfigMap, not both" }}
{{- else if not (or .Values.config .Values.existingConfigMap) }}
{{- fail "there is nothing to ingest; set config, as in values.yaml, or existingConfigMap" }}
{{- else if and .Values.existingConfigMap (or .Values.files .Values.reloadPipelines) }}
{{- fail "files and reloadPipelines need config; existingConfigMap can hold files itself, and is always reloaded" }}
{{- else if hasKey (.Values.files | default dict) "config.yaml" }}
{{- fail "files cannot have config.yaml, which holds config; choose another name" }}
{{- else if .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $current }}
  {{- include "qbeast-ingest.metadata" . | nindent 2 }}
  annotations:
    # Argo CD cannot look anything up, so this has it keep the earlier ConfigMap until the rollout is healthy.
    argocd.argoproj.io/sync-options: PruneLast=true
data:
  {{- include "qbeast-ingest.configData" . | nindent 2 }}
{{- end }}

{{- /* Helm deletes what it no longer renders, so each earlier ConfigMap is rendered again while some pod may need it. */}}
{{- $inUse := list }}
{{- range (lookup "apps/v1" "ReplicaSet" .Release.Namespace "").items }}
{{- if and (or .spec.replicas .status.replicas) (eq (dig "labels" "app.kubernetes.io/instance" "" .metadata) $.Release.Name) }}
{{- range .spec.template.spec.volumes }}
{{- if and (eq .name "config") .configMap (ne (dig "configMap" "name" "" .) $current) }}
{{- $inUse = append $inUse .configMap.name }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- range uniq $inUse }}
{{- $earlier := lookup "v1" "ConfigMap" $.Release.Namespace . }}
{{- $labels := dig "metadata" "labels" dict $earlier }}
{{- if and (eq (get $labels "app.kubernetes.io/name") $.Chart.Name) (eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $earlier) $.Release.Name) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ . }}
  {{- include "qbeast-ingest.metadata" $ | nindent 2 }}
data: {{ toJson $earlier.data }}
{{- end }}
{{- end }}
