apiVersion: v2
name: qbeast-ingest
description: Streams Kafka topics into indexed Delta tables, exactly once
type: application
# A release sets both versions.
version: 0.0.0
appVersion: dev
kubeVersion: ">=1.27.0-0"
home: https://github.com/qbeast-ingest/qbeast-ingest
keywords: [kafka, delta-lake, qbeast, ingestion]
