{{- if .Values.alerts.enabled }}
{{- $ours := printf "{%s}" (include "qbeast-ingest.series" .) }}
{{- $data := printf `{%s, outcome=~"row|filtered|delete|dead_letter"}` (include "qbeast-ingest.series" .) }}
{{- $byPipeline := "by (namespace, job, pipeline)" }}
{{- $pipeline := "Pipeline {{ $labels.pipeline }}" }}
{{- $runbook := .Values.alerts.runbookURL }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "qbeast-ingest.name" . }}
  {{- include "qbeast-ingest.metadata" . | nindent 2 }}
    {{- with .Values.alerts.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  groups:
    - name: qbeast-ingest
      rules:
        - alert: QbeastIngestDown
          expr: absent(up{{ $ours }} == 1)
          for: 5m
          labels:
            severity: critical
            namespace: {{ quote .Release.Namespace }}
            job: {{ include "qbeast-ingest.name" . }}
          annotations:
            summary: No replica is running.
            runbook_url: {{ $runbook }}#qbeastingestdown

        - alert: QbeastIngestPipelineStopped
          expr: max {{ $byPipeline }} (qbeast_ingest_pipeline_stopped{{ $ours }}) == 1
          for: 1m
          labels:
            severity: critical
          annotations:
            summary: {{ $pipeline }} has stopped, and waits for a repair.
            runbook_url: {{ $runbook }}#qbeastingestpipelinestopped

        # While the brokers cannot be reached the lag is unknown, so no other alert would fire.
        - alert: QbeastIngestPipelineWaiting
          expr: |
            max {{ $byPipeline }} (
              qbeast_ingest_pipeline_ready{{ $ours }} == 0 unless qbeast_ingest_pipeline_stopped == 1
            )
          for: 10m
          labels:
            severity: warning
          annotations:
            summary: {{ $pipeline }} is waiting out an outage.
            runbook_url: {{ $runbook }}#qbeastingestpipelinewaiting

        - alert: QbeastIngestPipelineStuck
          expr: max by (namespace, job, pipeline, cause) (qbeast_ingest_pipeline_stuck{{ $ours }}) == 1
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: {{ $pipeline }} is stuck on {{ "{{ $labels.cause }}" }}.
            runbook_url: {{ $runbook }}#qbeastingestpipelinestuck

        # Each replica is judged alone, so that the others' commits do not hide one that is stuck.
        - alert: QbeastIngestNoCommits
          expr: |
            sum {{ $byPipeline }} (
              qbeast_ingest_lag_records{{ $ours }} > 0
              and changes(qbeast_ingest_last_commit_timestamp_seconds[5m]) == 0
              unless qbeast_ingest_pipeline_stopped == 1
            )
          for: 10m
          labels:
            severity: critical
          annotations:
            summary: {{ $pipeline }} has records waiting, and is not committing them.
            runbook_url: {{ $runbook }}#qbeastingestnocommits

        - alert: QbeastIngestLagGrowing
          expr: |
            deriv(sum {{ $byPipeline }} (qbeast_ingest_lag_records{{ $ours }})[10m:1m]) > 0
            and max {{ $byPipeline }} (qbeast_ingest_lag_seconds{{ $ours }}) > {{ .Values.alerts.lagSeconds }}
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: {{ $pipeline }} is falling further behind.
            runbook_url: {{ $runbook }}#qbeastingestlaggrowing

        - alert: QbeastIngestDeadLetters
          expr: |
            sum {{ $byPipeline }} (rate(qbeast_ingest_dead_letters_total{{ $ours }}[10m]))
            / sum {{ $byPipeline }} (rate(qbeast_ingest_records_total{{ $data }}[10m]))
            > {{ .Values.alerts.deadLetterRatio }}
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: {{ $pipeline }} rejects {{ "{{ $value | humanizePercentage }}" }} of its records.
            runbook_url: {{ $runbook }}#qbeastingestdeadletters

        # Every replica reports the whole table's staging area, and the lowest is the freshest.
        - alert: QbeastIngestStagingNotIndexed
          expr: |
            min {{ $byPipeline }} (qbeast_ingest_staged_bytes{{ $ours }} - 2 * qbeast_ingest_staging_size_bytes) > 0
            or min {{ $byPipeline }} (qbeast_ingest_staged_age_seconds{{ $ours }} - 2 * (qbeast_ingest_staging_max_age_seconds > 0)) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: {{ $pipeline }} has staged rows that are long due to be indexed.
            runbook_url: {{ $runbook }}#qbeastingeststagingnotindexed

        - alert: QbeastIngestIcebergBehind
          expr: max {{ $byPipeline }} (qbeast_ingest_iceberg_lag_seconds{{ $ours }}) > {{ .Values.alerts.lagSeconds }}
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: {{ $pipeline }} has commits that its Iceberg table lacks.
            runbook_url: {{ $runbook }}#qbeastingesticebergbehind

        - alert: QbeastIngestConfigNotReloaded
          expr: max by (namespace, job) (qbeast_ingest_config_reload_failed{{ $ours }}) == 1
          for: 2m
          labels:
            severity: warning
          annotations:
            summary: The config has a mistake, and a replica that restarts will not come up.
            runbook_url: {{ $runbook }}#qbeastingestconfignotreloaded

        # A paused pipeline reports no lag, while Kafka's retention goes on.
        - alert: QbeastIngestPipelinePaused
          expr: min {{ $byPipeline }} (qbeast_ingest_pipeline_paused{{ $ours }}) == 1
          for: 6h
          labels:
            severity: warning
          annotations:
            summary: {{ $pipeline }} has been paused for hours.
            runbook_url: {{ $runbook }}#qbeastingestpipelinepaused

        - alert: QbeastIngestValuesRescued
          expr: |
            sum {{ $byPipeline }} (rate(qbeast_ingest_rescued_records_total{{ $ours }}[10m]))
            / sum {{ $byPipeline }} (rate(qbeast_ingest_records_total{{ $data }}[10m]))
            > {{ dig "rescuedRatio" 0.01 .Values.alerts }}
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: {{ $pipeline }} rescues values from {{ "{{ $value | humanizePercentage }}" }} of its records.
            runbook_url: {{ $runbook }}#qbeastingestvaluesrescued

        - alert: QbeastIngestRowsArriveExpired
          expr: |
            sum {{ $byPipeline }} (rate(qbeast_ingest_expired_on_arrival_total{{ $ours }}[10m]))
            / sum {{ $byPipeline }} (rate(qbeast_ingest_rows_total{{ $ours }}[10m])) > 0.5
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: {{ $pipeline }} writes rows that retention deletes at once.
            runbook_url: {{ $runbook }}#qbeastingestrowsarriveexpired

        - alert: QbeastIngestValuesUnavailable
          expr: sum {{ $byPipeline }} (increase(qbeast_ingest_unavailable_values_total{{ $ours }}[1h])) > 0
          for: 1m
          labels:
            severity: warning
          annotations:
            summary: {{ $pipeline }} has written rows without a value that Debezium left out.
            runbook_url: {{ $runbook }}#qbeastingestvaluesunavailable

        # A small table whose keys change often is mostly dead rows between two indexings, and still cheap to read.
        - alert: QbeastIngestDeadRowsPileUp
          expr: |
            min {{ $byPipeline }} (qbeast_ingest_dead_rows_ratio{{ $ours }}) > {{ dig "deadRowRatio" 0.6 .Values.alerts }}
            and min {{ $byPipeline }} (qbeast_ingest_indexed_files{{ $ours }}) >= 10
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: {{ $pipeline }} stores rows of which {{ "{{ $value | humanizePercentage }}" }} are replaced or deleted.
            runbook_url: {{ $runbook }}#qbeastingestdeadrowspileup
{{- end }}
