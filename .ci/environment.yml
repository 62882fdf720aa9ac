# The servers and outside readers that testcontainers/ runs against.
channels: [conda-forge]
dependencies:
  - python=3.12
  - deltalake=1.5
  - pyarrow=25
  - python-duckdb
  - minio-server
  - kubernetes-helm=4
  - kubernetes-server=1.34
  - etcd
  - prometheus
