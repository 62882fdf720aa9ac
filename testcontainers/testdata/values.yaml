# Values that use every part of the chart, except those that need an operator. A test adds its own brokers.
config:
  log:
    format: json
  pipelines:
    - topics: [events]
      table: s3://lake/events
      index:
        columns: [user_id, price]
        cube_size: 5000000
      staging:
        size: 64KiB
        max_age: 0
        flush_interval: 200ms
replicas: 2
imagePullSecrets: [{ name: registry }]
env: [{ name: AWS_REGION, value: us-east-1 }]
envFrom: [{ secretRef: { name: s3 } }]
volumes: [{ name: kafka, secret: { secretName: kafka } }]
volumeMounts: [{ name: kafka, mountPath: /etc/kafka, readOnly: true }]
serviceAccount:
  annotations: { eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/ingest" }
podAnnotations: { example.com/owner: data }
podLabels: { tier: ingestion }
nodeSelector: { kubernetes.io/os: linux }
tolerations: [{ key: dedicated, operator: Exists }]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - { topologyKey: kubernetes.io/hostname, labelSelector: { matchLabels: { tier: ingestion } } }
topologySpreadConstraints: [{ maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway }]
dashboard:
  enabled: true
