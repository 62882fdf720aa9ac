# Kafka, MinIO and the daemon, for trying by hand. README.md has the steps.
name: qbeast-ingest

services:
  kafka:
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:9093,CONTROLLER://:9094
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:9093
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9094
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    # The broker is ready once it has the topic.
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9093 --create --if-not-exists --topic events --partitions 6
      interval: 1m
      start_period: 2m

  minio:
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    # A directory that is there at the first start becomes a bucket.
    entrypoint: [sh, -c, mkdir -p /data/lake && exec minio server /data --console-address :9001]
    ports: ["127.0.0.1:9000:9000", "127.0.0.1:9001:9001"]
    environment:
      MINIO_ROOT_USER: qbeast
      MINIO_ROOT_PASSWORD: qbeast-secret
      MINIO_UPDATE: "off"

  ingest:
    build: ..
    command:
      - run
      - --brokers=kafka:9093
      - --topic=events
      - --table=s3://lake/events
      - --columns-to-index=user_id,price
      - --staging-size=1MiB
      - --flush-interval=2s
      - --listen=:9464
    ports: ["127.0.0.1::9464"]
    environment:
      AWS_ENDPOINT_URL: http://minio:9000
      AWS_REGION: us-east-1
      AWS_ACCESS_KEY_ID: qbeast
      AWS_SECRET_ACCESS_KEY: qbeast-secret
    depends_on:
      kafka: { condition: service_healthy }
      minio: { condition: service_started }
