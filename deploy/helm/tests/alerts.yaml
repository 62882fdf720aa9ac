# Unit tests for promtool. TestAlerts in testcontainers/ renders the rules as rules.yaml beside a copy of
# this file, for the release "qbeast-ingest" in the namespace "data", with the runbook at http://runbook.
# In each test the pipeline "bad" must fire, and its neighbours must not.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: one replica is enough, but not another release's
    interval: 1m
    input_series:
      - series: 'up{namespace="data", job="qbeast-ingest", pod="a"}'
        values: 0x30
      - series: 'up{namespace="data", job="qbeast-ingest", pod="b"}'
        values: 1x10 0x9 1x10
      - series: 'up{namespace="other", job="qbeast-ingest", pod="a"}'
        values: 1x30
    alert_rule_test:
      - { alertname: QbeastIngestDown, eval_time: 14m, exp_alerts: [] }
      - alertname: QbeastIngestDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: critical, namespace: data, job: qbeast-ingest }
            exp_annotations:
              summary: No replica is running.
              runbook_url: http://runbook#qbeastingestdown
      - { alertname: QbeastIngestDown, eval_time: 22m, exp_alerts: [] }

  - name: a pipeline stops on one replica
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_pipeline_stopped{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0x4 1x4 0x5
      - series: 'qbeast_ingest_pipeline_stopped{namespace="data", job="qbeast-ingest", pod="b", pipeline="bad"}'
        values: 0x15
      - series: 'qbeast_ingest_pipeline_stopped{namespace="other", job="qbeast-ingest", pod="a", pipeline="elsewhere"}'
        values: 1x15
    alert_rule_test:
      - { alertname: QbeastIngestPipelineStopped, eval_time: 4m, exp_alerts: [] }
      - alertname: QbeastIngestPipelineStopped
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: critical, namespace: data, job: qbeast-ingest, pipeline: bad }
            exp_annotations:
              summary: Pipeline bad has stopped, and waits for a repair.
              runbook_url: http://runbook#qbeastingestpipelinestopped
      - { alertname: QbeastIngestPipelineStopped, eval_time: 11m, exp_alerts: [] }

  - name: a pipeline is stuck on one thing
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_pipeline_stuck{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad", cause="indexing"}'
        values: 1x8 0x5
      - series: 'qbeast_ingest_pipeline_stuck{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad", cause="store"}'
        values: 1x2 0x11
    alert_rule_test:
      - { alertname: QbeastIngestPipelineStuck, eval_time: 4m, exp_alerts: [] }
      - alertname: QbeastIngestPipelineStuck
        eval_time: 7m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: data, job: qbeast-ingest, pipeline: bad, cause: indexing }
            exp_annotations:
              summary: Pipeline bad is stuck on indexing.
              runbook_url: http://runbook#qbeastingestpipelinestuck
      - { alertname: QbeastIngestPipelineStuck, eval_time: 10m, exp_alerts: [] }

  - name: a long outage counts, but not a short one or a stop
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_pipeline_ready{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0x15 1x5
      - series: 'qbeast_ingest_pipeline_stopped{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0x20
      - series: 'qbeast_ingest_pipeline_ready{namespace="data", job="qbeast-ingest", pod="a", pipeline="brief"}'
        values: 1x3 0x7 1x9
      - series: 'qbeast_ingest_pipeline_ready{namespace="data", job="qbeast-ingest", pod="a", pipeline="stopped"}'
        values: 0x20
      - series: 'qbeast_ingest_pipeline_stopped{namespace="data", job="qbeast-ingest", pod="a", pipeline="stopped"}'
        values: 1x20
    alert_rule_test:
      - { alertname: QbeastIngestPipelineWaiting, eval_time: 9m, exp_alerts: [] }
      - alertname: QbeastIngestPipelineWaiting
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: data, job: qbeast-ingest, pipeline: bad }
            exp_annotations:
              summary: Pipeline bad is waiting out an outage.
              runbook_url: http://runbook#qbeastingestpipelinewaiting
      - { alertname: QbeastIngestPipelineWaiting, eval_time: 17m, exp_alerts: [] }

  - name: one stuck replica counts, but not an idle or a stopped pipeline
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_lag_records{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 50x30
      - series: 'qbeast_ingest_last_commit_timestamp_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 100x20 1300+60x9
      - series: 'qbeast_ingest_lag_records{namespace="data", job="qbeast-ingest", pod="b", pipeline="bad"}'
        values: 50x30
      - series: 'qbeast_ingest_last_commit_timestamp_seconds{namespace="data", job="qbeast-ingest", pod="b", pipeline="bad"}'
        values: 0+60x30
      - series: 'qbeast_ingest_lag_records{namespace="data", job="qbeast-ingest", pod="a", pipeline="busy"}'
        values: 50x30
      - series: 'qbeast_ingest_last_commit_timestamp_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="busy"}'
        values: 0+60x30
      - series: 'qbeast_ingest_lag_records{namespace="data", job="qbeast-ingest", pod="a", pipeline="idle"}'
        values: 0x30
      - series: 'qbeast_ingest_last_commit_timestamp_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="idle"}'
        values: 100x30
      - series: 'qbeast_ingest_lag_records{namespace="data", job="qbeast-ingest", pod="a", pipeline="stopped"}'
        values: 50x30
      - series: 'qbeast_ingest_last_commit_timestamp_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="stopped"}'
        values: 100x30
      - series: 'qbeast_ingest_pipeline_stopped{namespace="data", job="qbeast-ingest", pod="a", pipeline="stopped"}'
        values: 1x30
    alert_rule_test:
      - { alertname: QbeastIngestNoCommits, eval_time: 9m, exp_alerts: [] }
      - alertname: QbeastIngestNoCommits
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, namespace: data, job: qbeast-ingest, pipeline: bad }
            exp_annotations:
              summary: Pipeline bad has records waiting, and is not committing them.
              runbook_url: http://runbook#qbeastingestnocommits
      - { alertname: QbeastIngestNoCommits, eval_time: 22m, exp_alerts: [] }

  - name: lag that grows counts, but not a backlog that shrinks or traffic that rises
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_lag_records{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0+1000x30 30000-1000x20
      - series: 'qbeast_ingest_lag_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0+60x50
      - series: 'qbeast_ingest_lag_records{namespace="data", job="qbeast-ingest", pod="a", pipeline="backlog"}'
        values: 90000-1000x50
      - series: 'qbeast_ingest_lag_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="backlog"}'
        values: 9000x50
      - series: 'qbeast_ingest_lag_records{namespace="data", job="qbeast-ingest", pod="a", pipeline="rising"}'
        values: 0+1000x50
      - series: 'qbeast_ingest_lag_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="rising"}'
        values: 10x50
    alert_rule_test:
      - { alertname: QbeastIngestLagGrowing, eval_time: 19m, exp_alerts: [] }
      - alertname: QbeastIngestLagGrowing
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: data, job: qbeast-ingest, pipeline: bad }
            exp_annotations:
              summary: Pipeline bad is falling further behind.
              runbook_url: http://runbook#qbeastingestlaggrowing
      - { alertname: QbeastIngestLagGrowing, eval_time: 45m, exp_alerts: [] }

  - name: dead letters count as a share of records, without markers
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_dead_letters_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0+50x15 750x15
      - series: 'qbeast_ingest_records_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad", outcome="dead_letter"}'
        values: 0+50x15 750x15
      - series: 'qbeast_ingest_records_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad", outcome="row"}'
        values: 0+950x30
      - series: 'qbeast_ingest_records_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad", outcome="marker"}'
        values: 0+9000x30
      - series: 'qbeast_ingest_dead_letters_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="rare"}'
        values: 0+1x30
      - series: 'qbeast_ingest_records_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="rare", outcome="dead_letter"}'
        values: 0+1x30
      - series: 'qbeast_ingest_records_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="rare", outcome="row"}'
        values: 0+999x30
      - series: 'qbeast_ingest_dead_letters_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="choosy"}'
        values: 0+1x30
      - series: 'qbeast_ingest_records_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="choosy", outcome="dead_letter"}'
        values: 0+1x30
      - series: 'qbeast_ingest_records_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="choosy", outcome="filtered"}'
        values: 0+60x30
      - series: 'qbeast_ingest_records_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="choosy", outcome="delete"}'
        values: 0+60x30
      - series: 'qbeast_ingest_dead_letters_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="idle"}'
        values: 7x30
      - series: 'qbeast_ingest_records_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="idle", outcome="dead_letter"}'
        values: 7x30
    alert_rule_test:
      - { alertname: QbeastIngestDeadLetters, eval_time: 4m, exp_alerts: [] }
      - alertname: QbeastIngestDeadLetters
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: data, job: qbeast-ingest, pipeline: bad }
            exp_annotations:
              summary: Pipeline bad rejects 5% of its records.
              runbook_url: http://runbook#qbeastingestdeadletters
      - { alertname: QbeastIngestDeadLetters, eval_time: 27m, exp_alerts: [] }

  - name: staged bytes pile up, as every replica sees
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_staged_bytes{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 250x20 50x10
      - series: 'qbeast_ingest_staging_size_bytes{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 100x30
      - series: 'qbeast_ingest_staged_age_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 60x30
      - series: 'qbeast_ingest_staging_max_age_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 900x30
      - series: 'qbeast_ingest_staged_bytes{namespace="data", job="qbeast-ingest", pod="a", pipeline="stale"}'
        values: 250x30
      - series: 'qbeast_ingest_staging_size_bytes{namespace="data", job="qbeast-ingest", pod="a", pipeline="stale"}'
        values: 100x30
      - series: 'qbeast_ingest_staged_age_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="stale"}'
        values: 60x30
      - series: 'qbeast_ingest_staging_max_age_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="stale"}'
        values: 900x30
      - series: 'qbeast_ingest_staged_bytes{namespace="data", job="qbeast-ingest", pod="b", pipeline="stale"}'
        values: 50x30
      - series: 'qbeast_ingest_staging_size_bytes{namespace="data", job="qbeast-ingest", pod="b", pipeline="stale"}'
        values: 100x30
      - series: 'qbeast_ingest_staged_age_seconds{namespace="data", job="qbeast-ingest", pod="b", pipeline="stale"}'
        values: 60x30
      - series: 'qbeast_ingest_staging_max_age_seconds{namespace="data", job="qbeast-ingest", pod="b", pipeline="stale"}'
        values: 900x30
    alert_rule_test:
      - { alertname: QbeastIngestStagingNotIndexed, eval_time: 14m, exp_alerts: [] }
      - alertname: QbeastIngestStagingNotIndexed
        eval_time: 17m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: data, job: qbeast-ingest, pipeline: bad }
            exp_annotations:
              summary: Pipeline bad has staged rows that are long due to be indexed.
              runbook_url: http://runbook#qbeastingeststagingnotindexed
      - { alertname: QbeastIngestStagingNotIndexed, eval_time: 22m, exp_alerts: [] }

  - name: a staged file grows old, unless the timer is off
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_staged_bytes{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 10x60
      - series: 'qbeast_ingest_staging_size_bytes{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 100x60
      - series: 'qbeast_ingest_staged_age_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0+60x60
      - series: 'qbeast_ingest_staging_max_age_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 900x60
      - series: 'qbeast_ingest_staged_bytes{namespace="data", job="qbeast-ingest", pod="a", pipeline="untimed"}'
        values: 10x60
      - series: 'qbeast_ingest_staging_size_bytes{namespace="data", job="qbeast-ingest", pod="a", pipeline="untimed"}'
        values: 100x60
      - series: 'qbeast_ingest_staged_age_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="untimed"}'
        values: 0+60x60
      - series: 'qbeast_ingest_staging_max_age_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="untimed"}'
        values: 0x60
    alert_rule_test:
      - { alertname: QbeastIngestStagingNotIndexed, eval_time: 44m, exp_alerts: [] }
      - alertname: QbeastIngestStagingNotIndexed
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: data, job: qbeast-ingest, pipeline: bad }
            exp_annotations:
              summary: Pipeline bad has staged rows that are long due to be indexed.
              runbook_url: http://runbook#qbeastingeststagingnotindexed

  - name: the catalog is down, and only one replica publishes
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_iceberg_lag_seconds{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0+60x15 0x5
      - series: 'qbeast_ingest_iceberg_lag_seconds{namespace="data", job="qbeast-ingest", pod="b", pipeline="bad"}'
        values: 0x21
    alert_rule_test:
      - { alertname: QbeastIngestIcebergBehind, eval_time: 10m, exp_alerts: [] }
      - alertname: QbeastIngestIcebergBehind
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: data, job: qbeast-ingest, pipeline: bad }
            exp_annotations:
              summary: Pipeline bad has commits that its Iceberg table lacks.
              runbook_url: http://runbook#qbeastingesticebergbehind
      - { alertname: QbeastIngestIcebergBehind, eval_time: 17m, exp_alerts: [] }

  - name: a failed reload counts once, however many pipelines there are
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_config_reload_failed{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0x2 1x5 0x3
      - series: 'qbeast_ingest_config_reload_failed{namespace="data", job="qbeast-ingest", pod="a", pipeline="other"}'
        values: 0x2 1x5 0x3
    alert_rule_test:
      - { alertname: QbeastIngestConfigNotReloaded, eval_time: 4m, exp_alerts: [] }
      - alertname: QbeastIngestConfigNotReloaded
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: data, job: qbeast-ingest }
            exp_annotations:
              summary: The config has a mistake, and a replica that restarts will not come up.
              runbook_url: http://runbook#qbeastingestconfignotreloaded
      - { alertname: QbeastIngestConfigNotReloaded, eval_time: 10m, exp_alerts: [] }

  - name: a long pause counts, but not a short one
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_pipeline_paused{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 1x365 0x5
      - series: 'qbeast_ingest_pipeline_paused{namespace="data", job="qbeast-ingest", pod="a", pipeline="brief"}'
        values: 0x300 1x70
    alert_rule_test:
      - { alertname: QbeastIngestPipelinePaused, eval_time: 359m, exp_alerts: [] }
      - alertname: QbeastIngestPipelinePaused
        eval_time: 362m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: data, job: qbeast-ingest, pipeline: bad }
            exp_annotations:
              summary: Pipeline bad has been paused for hours.
              runbook_url: http://runbook#qbeastingestpipelinepaused
      - { alertname: QbeastIngestPipelinePaused, eval_time: 368m, exp_alerts: [] }

  - name: rescued values count as a share of records
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_rescued_records_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0+50x15 750x15
      - series: 'qbeast_ingest_records_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad", outcome="row"}'
        values: 0+1000x30
      - series: 'qbeast_ingest_rescued_records_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="rare"}'
        values: 0+1x30
      - series: 'qbeast_ingest_records_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="rare", outcome="row"}'
        values: 0+1000x30
    alert_rule_test:
      - { alertname: QbeastIngestValuesRescued, eval_time: 4m, exp_alerts: [] }
      - alertname: QbeastIngestValuesRescued
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: data, job: qbeast-ingest, pipeline: bad }
            exp_annotations:
              summary: Pipeline bad rescues values from 5% of its records.
              runbook_url: http://runbook#qbeastingestvaluesrescued
      - { alertname: QbeastIngestValuesRescued, eval_time: 27m, exp_alerts: [] }

  - name: most rows arrive expired, and not just a few late ones
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_expired_on_arrival_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0+900x15 13500x15
      - series: 'qbeast_ingest_rows_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0+1000x30
      - series: 'qbeast_ingest_expired_on_arrival_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="late"}'
        values: 0+20x30
      - series: 'qbeast_ingest_rows_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="late"}'
        values: 0+1000x30
    alert_rule_test:
      - { alertname: QbeastIngestRowsArriveExpired, eval_time: 4m, exp_alerts: [] }
      - alertname: QbeastIngestRowsArriveExpired
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: data, job: qbeast-ingest, pipeline: bad }
            exp_annotations:
              summary: Pipeline bad writes rows that retention deletes at once.
              runbook_url: http://runbook#qbeastingestrowsarriveexpired
      - { alertname: QbeastIngestRowsArriveExpired, eval_time: 27m, exp_alerts: [] }

  - name: one unavailable value counts, for an hour
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_unavailable_values_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0x5 1x70
      - series: 'qbeast_ingest_unavailable_values_total{namespace="data", job="qbeast-ingest", pod="a", pipeline="past"}'
        values: 3x75
    alert_rule_test:
      - { alertname: QbeastIngestValuesUnavailable, eval_time: 4m, exp_alerts: [] }
      - alertname: QbeastIngestValuesUnavailable
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: data, job: qbeast-ingest, pipeline: bad }
            exp_annotations:
              summary: Pipeline bad has written rows without a value that Debezium left out.
              runbook_url: http://runbook#qbeastingestvaluesunavailable
      - { alertname: QbeastIngestValuesUnavailable, eval_time: 70m, exp_alerts: [] }

  - name: dead rows count in a large table, and not in a small one
    interval: 1m
    input_series:
      - series: 'qbeast_ingest_dead_rows_ratio{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 0.75x65 0.2x5
      - series: 'qbeast_ingest_indexed_files{namespace="data", job="qbeast-ingest", pod="a", pipeline="bad"}'
        values: 40x70
      - series: 'qbeast_ingest_dead_rows_ratio{namespace="data", job="qbeast-ingest", pod="a", pipeline="small"}'
        values: 0.9x70
      - series: 'qbeast_ingest_indexed_files{namespace="data", job="qbeast-ingest", pod="a", pipeline="small"}'
        values: 1x70
    alert_rule_test:
      - { alertname: QbeastIngestDeadRowsPileUp, eval_time: 59m, exp_alerts: [] }
      - alertname: QbeastIngestDeadRowsPileUp
        eval_time: 62m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: data, job: qbeast-ingest, pipeline: bad }
            exp_annotations:
              summary: Pipeline bad stores rows of which 75% are replaced or deleted.
              runbook_url: http://runbook#qbeastingestdeadrowspileup
      - { alertname: QbeastIngestDeadRowsPileUp, eval_time: 68m, exp_alerts: [] }
