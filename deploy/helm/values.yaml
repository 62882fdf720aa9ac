# The daemon's config file, without `listen`. It is kept in a ConfigMap, so it takes no
# secret: give those through `env`, `envFrom`, or a volume and a key such as `password_file`.
config: {}
#  kafka:
#    brokers: [kafka:9092]
#  pipelines:
#    - topics: [events]
#      table: s3://lake/events
#      index:
#        columns: user_id,price,event_time

# Text files by name, such as schemas and CA bundles. They lie beside the config, as /etc/qbeast-ingest/NAME.
files: {}

# Whether a change to config.pipelines alone is checked by a Job and then reloaded by the running pods. Otherwise it rolls them.
reloadPipelines: false

# A ConfigMap of your own, with the key config.yaml, in place of `config`.
existingConfigMap: ""

# More replicas than partitions is safe, but the extra ones stand idle.
replicas: 1

image:
  repository: qbeast-ingest
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Of /metrics, /healthz, /readyz and the status page.
port: 9464

# The daemon's memory_limit follows limits.memory, unless the config sets one.
resources:
  requests:
    cpu: 500m
    memory: 1Gi
  limits:
    memory: 1Gi

# These four are as in a pod's spec. Use them for existing Secrets and ConfigMaps.
env: []
envFrom: []
volumes: []
volumeMounts: []

# /tmp. Nothing in it has to outlive the pod.
# A pod that outgrows it is evicted, and each pipeline's largest merge can take 2 GiB.
temporaryVolume:
  sizeLimit: 4Gi

# The source of the volume for the key indexes of keyed tables, such as an ephemeral claim. It stays empty without them.
# It needs a fifth more than key_cache.size. The default is an emptyDir of up to 12Gi.
keyCacheVolume: {}

# The last commit and leaving the group take at most 10 s.
terminationGracePeriodSeconds: 30

serviceAccount:
  create: true
  # Defaults to the release's name if it is created, and else to `default`.
  name: ""
  annotations: {}

# Who the pods are in each cloud, so that they need no key. docs/clouds.md has the cloud's side.
# EKS Pod Identity needs nothing here, nor does a role that is granted directly to a service account of GKE.
workloadIdentity:
  aws:
    roleArn: ""
  azure:
    clientId: ""
    # Defaults to the cluster's.
    tenantId: ""
  google:
    serviceAccount: ""

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  # Those that your Prometheus selects ServiceMonitors by.
  labels: {}

# A PrometheusRule. It reads the series that the ServiceMonitor gives.
alerts:
  enabled: false
  labels: {}
  runbookURL: https://github.com/qbeast-ingest/qbeast-ingest/blob/main/docs/runbook.md
  # How old the oldest waiting record must be for growing lag to count, and a commit that Iceberg lacks for that to.
  lagSeconds: 300
  # The share of records that may become dead letters.
  deadLetterRatio: 0.01
  # The share that may land with a value in _rescued_data.
  rescuedRatio: 0.01
  # The share of a keyed table's stored rows that may be replaced or deleted. Keep it well above key.max_dead_percent.
  deadRowRatio: 0.6

# A ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# A KEDA ScaledObject, in place of `replicas`. It reads the lag from Prometheus.
autoscaling:
  enabled: false
  prometheusURL: ""
  # The name of a TriggerAuthentication, with its modes, if Prometheus needs one.
  authenticationRef: ""
  authModes: ""
  minReplicas: 1
  maxReplicas: 6
  # Lag includes the records that wait for the next flush. So set this well above
  # what one replica takes in during a flush interval.
  lagRecordsPerReplica: 5000000
