{{- if .Values.autoscaling.enabled }}
{{- $scaling := .Values.autoscaling }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "qbeast-ingest.name" . }}
  {{- include "qbeast-ingest.metadata" . | nindent 2 }}
spec:
  scaleTargetRef:
    name: {{ include "qbeast-ingest.name" . }}
  minReplicaCount: {{ $scaling.minReplicas }}
  maxReplicaCount: {{ $scaling.maxReplicas }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "autoscaling needs autoscaling.prometheusURL" $scaling.prometheusURL | quote }}
        # More replicas do not help a pipeline that is stopped or waiting out an outage, nor with records behind an open transaction.
        query: >-
          sum(
            clamp_min(qbeast_ingest_lag_records{ {{- include "qbeast-ingest.series" . -}} } - qbeast_ingest_open_transaction_records, 0)
            * qbeast_ingest_pipeline_ready
          )
        threshold: {{ int64 $scaling.lagRecordsPerReplica | quote }}
        {{- with $scaling.authModes }}
        authModes: {{ quote . }}
        {{- end }}
      {{- with $scaling.authenticationRef }}
      authenticationRef:
        name: {{ quote . }}
      {{- end }}
{{- end }}
