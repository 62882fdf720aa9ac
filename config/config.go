// Package config turns a file, the environment and flags into one validated value.
package config

import (
	"log/slog"
	"time"
)

// Config is the daemon's settings. Get one from [Load], which fills in the defaults.
type Config struct {
	Kafka          Kafka          `key:"kafka"`
	SchemaRegistry SchemaRegistry `key:"schema_registry"`
	S3             S3             `key:"s3"`
	Azure          Azure          `key:"azure"`
	GCS            GCS            `key:"gcs"`
	KeyCache       KeyCache       `key:"key_cache"`
	Catalog        Catalog        `key:"catalog"`
	Log            Log            `key:"log"`
	Listen         string         `key:"listen" default:"127.0.0.1:9464" help:"Address of the status page, /metrics, /healthz and /readyz. Port 0 picks a free one."`
	Profiling      bool           `key:"profiling" help:"Also serve Go's profiles, at /debug/pprof/."`
	MemoryLimit    Size           `key:"memory_limit" help:"Memory for all pipelines together. Defaults to 85% of the container's limit, or to 1GiB if there is none."`
	StuckAfter     time.Duration  `key:"stuck_after" default:"2m" help:"How long a pipeline may wait for something before it counts as stuck."`
	UntilCaughtUp  bool           `key:"until_caught_up" help:"Commit up to the offsets at which the topics end now, finish the indexing that is due, and exit."`
	Until          string         `key:"until" help:"The same, up to the first record of each partition from this time or later, such as 2026-01-31T00:00:00Z."`
	Pipelines      []Pipeline     `key:"pipelines"`
}

// Kafka says how to reach the brokers.
type Kafka struct {
	Brokers          []string      `key:"brokers" help:"Seed brokers, as host:port."`
	SessionTimeout   time.Duration `key:"session_timeout" default:"45s" help:"How long the group waits for a silent replica before it moves its partitions."`
	MetadataInterval time.Duration `key:"metadata_interval" default:"10s" help:"How often to look for new topics and partitions, and to measure the lag."`
	GroupProtocol    string        `key:"group_protocol" default:"classic" oneof:"classic,consumer" help:"consumer is KIP-848, where the brokers have it. They then set the session time-out."`
	TLS              TLS           `key:"tls"`
	SASL             SASL          `key:"sasl"`
}

// TLS says how to encrypt a connection.
type TLS struct {
	Enabled    bool   `key:"enabled" help:"Use TLS. Any other tls key implies it."`
	CAFile     string `key:"ca_file" help:"PEM file of the authorities to trust, in place of the system's."`
	CertFile   string `key:"cert_file" help:"PEM file of a client certificate. It is read again for each connection."`
	KeyFile    string `key:"key_file" help:"PEM file of the client certificate's key."`
	ServerName string `key:"server_name" help:"Name to expect in the server's certificate, if not its host."`
}

// SASL says how to sign in to the brokers.
type SASL struct {
	Mechanism string   `key:"mechanism" default:"none" oneof:"none,plain,scram-sha-256,scram-sha-512,oauthbearer,aws-msk-iam" help:"aws-msk-iam uses the same credentials as S3, and implies TLS."`
	Username  string   `key:"username" help:"User, or with token_url the OAuth client ID."`
	Password  Secret   `key:"password" help:"Password, or with token_url the OAuth client secret."`
	Token     Secret   `key:"token" help:"Token for oauthbearer, if it is not fetched from token_url."`
	TokenURL  string   `key:"token_url" help:"OAuth endpoint that gives tokens for client credentials."`
	Scopes    []string `key:"scopes" help:"OAuth scopes to ask token_url for."`

	Extensions map[string]string `key:"extensions" help:"Sent with an OAuth token. Confluent Cloud needs logicalCluster and identityPoolId."`
}

// SchemaRegistry says how to reach a Confluent-compatible Schema Registry.
type SchemaRegistry struct {
	URL      string `key:"url" help:"URL of the registry, for Avro and Protobuf."`
	Username string `key:"username" help:"User for basic authentication, or with token_url the OAuth client ID."`
	Password Secret `key:"password" help:"Password for basic authentication, or with token_url the OAuth client secret."`
	Token    Secret `key:"token" help:"Bearer token, if it is not fetched from token_url."`
	TLS      TLS    `key:"tls"`

	TokenURL       string `key:"token_url" help:"OAuth endpoint that gives tokens for client credentials."`
	Scope          string `key:"scope" help:"OAuth scope to ask token_url for. Spaces separate several."`
	LogicalCluster string `key:"logical_cluster" help:"With a token on Confluent Cloud, the registry's ID, such as lsrc-abc123."`
	IdentityPoolID string `key:"identity_pool_id" help:"With a token on Confluent Cloud, the identity pool, such as pool-abcd."`
}

// S3 says how to reach the buckets of s3:// tables.
type S3 struct {
	Endpoint        string `key:"endpoint" env:"AWS_ENDPOINT_URL_S3,AWS_ENDPOINT_URL" help:"URL of the server, if it is not AWS."`
	Region          string `key:"region" env:"AWS_REGION,AWS_DEFAULT_REGION" help:"Region of the bucket. If unset, the server is asked."`
	AccessKeyID     string `key:"access_key_id" env:"AWS_ACCESS_KEY_ID" help:"If unset, credentials come from AWS's own chain: a web identity, a profile, or the role of the pod, task or machine."`
	SecretAccessKey Secret `key:"secret_access_key" env:"AWS_SECRET_ACCESS_KEY" help:"Goes with the access key."`
	SessionToken    Secret `key:"session_token" env:"AWS_SESSION_TOKEN" help:"Goes with a temporary access key."`
	KMSKeyID        string `key:"kms_key_id" help:"Encrypt what is written with this key (SSE-KMS)."`
}

// Azure says how to reach the containers of az:// and abfss:// tables.
type Azure struct {
	Account          string `key:"account" env:"AZURE_STORAGE_ACCOUNT_NAME,AZURE_STORAGE_ACCOUNT" help:"Storage account of az:// locations, which name none."`
	Endpoint         string `key:"endpoint" env:"AZURE_STORAGE_ENDPOINT,AZURE_STORAGE_SERVICE_ENDPOINT" help:"URL of the account's Blob service, if it is not the usual one."`
	ConnectionString Secret `key:"connection_string" env:"AZURE_STORAGE_CONNECTION_STRING" help:"Gives the account, its endpoint, and a key or a SAS token."`
	AccountKey       Secret `key:"account_key" env:"AZURE_STORAGE_ACCOUNT_KEY,AZURE_STORAGE_KEY,AZURE_STORAGE_ACCESS_KEY" help:"One of the account's access keys."`
	SASToken         Secret `key:"sas_token" env:"AZURE_STORAGE_SAS_TOKEN,AZURE_STORAGE_SAS_KEY" help:"Shared access signature. Its file is read again for each request."`
	TenantID         string `key:"tenant_id" env:"AZURE_TENANT_ID" help:"Tenant of a service principal or a workload identity."`
	ClientID         string `key:"client_id" env:"AZURE_CLIENT_ID" help:"ID of a service principal, a workload identity or a managed identity."`
	ClientSecret     Secret `key:"client_secret" env:"AZURE_CLIENT_SECRET" help:"Secret of a service principal. Without any secret, Azure's own chain finds an identity."`
}

// GCS says how to reach the buckets of gs:// tables.
type GCS struct {
	Credentials Secret `key:"credentials" help:"JSON of a service account's key. If unset, Application Default Credentials are used."`
	Endpoint    string `key:"endpoint" help:"URL of the server, if it is not the usual one, as with Private Service Connect."`
	Emulator    string `key:"emulator" env:"STORAGE_EMULATOR_HOST" help:"Address of an emulator, which is sent no credentials."`
}

// Log says what is logged to standard error.
type Log struct {
	Level  slog.Level `key:"level" default:"info" help:"debug, info, warn or error."`
	Format string     `key:"format" default:"text" oneof:"text,json" help:"How lines are written."`
}

// Pipeline moves topics into one table.
type Pipeline struct {
	Name         string   `key:"name" help:"Name in logs and metrics. Defaults to the last part of the table's location."`
	Paused       bool     `key:"paused" help:"Hold the pipeline: it leaves Kafka and its table alone, and counts as ready."`
	Topics       []string `key:"topics" help:"Topics to consume."`
	TopicPattern string   `key:"topic_pattern" help:"Regular expression that whole topic names must match, in place of topics."`
	Start        string   `key:"start" default:"earliest" help:"Where a topic that is new to the table starts: earliest, latest, or a time such as 2026-01-31T00:00:00Z."`
	AppID        string   `key:"app_id" default:"qbeast-ingest" help:"Name under which the table records the offsets."`
	Group        string   `key:"group" help:"Consumer group. Defaults to a name derived from the table's location."`

	Format        string            `key:"format" default:"json" oneof:"json,avro,protobuf" help:"Encoding of the records' values."`
	Schema        string            `key:"schema" help:"File with the schema of a new table, as Delta's JSON. If unset, it is inferred at the first flush."`
	Types         map[string]string `key:"types" stored:"true" help:"Types of some fields, by path, such as price: decimal(12,2). The other types are inferred."`
	UnknownFields string            `key:"unknown_fields" stored:"true" default:"add" oneof:"add,reject,ignore,rescue" help:"What a field without a column does: add one, make its record a misfit, get dropped and counted, or go to _rescued_data."`
	KafkaColumns  []string          `key:"kafka_columns" oneof:"topic,partition,offset,time,key,binary_key,headers" help:"Kafka's own fields to store, each in a column named kafka_ and the field."`
	Decode        Decode            `key:"decode" stored:"true"`
	Shape         Shape             `key:"shape"`
	Limits        Limits            `key:"limits" stored:"true"`

	Envelope string   `key:"envelope" stored:"true" default:"none" oneof:"none,debezium" help:"debezium reads each record as a change to a database's table, and keeps the table equal to that."`
	Debezium Debezium `key:"debezium" stored:"true"`
	Key      Key      `key:"key"`

	OnError     string      `key:"on_error" stored:"true" default:"dead_letter" oneof:"dead_letter,stop,rescue" help:"What a record that does not fit does. With rescue its row lands, and the values that do not fit go to _rescued_data."`
	DeadLetters DeadLetters `key:"dead_letters"`

	Table           string            `key:"table" help:"A directory, or a URL such as s3://bucket/prefix, az://container/prefix or gs://bucket/prefix. With {topic} or {COLUMN} in it, rows go to several tables."`
	TableFormat     string            `key:"table_format" default:"delta" oneof:"delta,qbeast" help:"qbeast is the old name for delta."`
	TableProperties map[string]string `key:"table_properties" help:"Properties to set on the table, such as delta.logRetentionDuration."`
	PartitionBy     []string          `key:"partition_by" help:"Partition columns of a new table. They cannot be indexed. Most tables need none, since the index skips files too."`
	Index           Index             `key:"index"`
	Staging         Staging           `key:"staging"`
	Retention       Retention         `key:"retention"`
	Vacuum          string            `key:"vacuum" default:"auto" oneof:"auto,always,never" help:"Whether files and log entries past the table's retention are deleted. auto means only in tables that qbeast-ingest created."`
	Iceberg         Iceberg           `key:"iceberg"`
	Hooks           []Hook            `key:"hooks"`

	// given names the keys that were set, even to their defaults. inherited means that the stored ones have had their say.
	given     []string
	inherited bool
}

// Decode says how to read times that leave something open.
type Decode struct {
	TimeZone       string `key:"time_zone" default:"UTC" help:"Zone of times that name none, such as Europe/Madrid."`
	EpochUnit      string `key:"epoch_unit" oneof:"s,ms,us,ns" help:"What a number in a timestamp column counts. If unset, such a number is a misfit."`
	TrustEpochUnit bool   `key:"trust_epoch_unit" help:"Take such a number even if it is far likelier to count another unit, as seconds do under ms."`
}

// Limits make a record a misfit.
type Limits struct {
	RecordSize Size `key:"record_size" default:"16MiB" help:"Bytes in a record's value."`
	Nesting    int  `key:"nesting" default:"64" help:"Levels of objects and lists."`
	Columns    int  `key:"columns" default:"1000" help:"Columns, nested ones included, that records may grow the table to."`
	Tables     int  `key:"tables" default:"500" help:"Tables that {topic} or {COLUMN} in table may stand for."`
}

// DeadLetters says where records that do not fit are kept.
type DeadLetters struct {
	Table      string        `key:"table" help:"Location of the dead-letter table, which belongs to one table only. Defaults to _dead_letters inside that."`
	MaxAge     time.Duration `key:"max_age" help:"How long a dead letter is kept, such as 30d. If unset, until it is replayed."`
	OmitRecord bool          `key:"omit_record" stored:"true" help:"Keep only where a misfit is in Kafka and why, without its key, value and headers. Such a letter cannot be replayed."`
}

// Retention says which rows expire.
type Retention struct {
	Column string        `key:"column" help:"Timestamp or date column that gives a row's age."`
	MaxAge time.Duration `key:"max_age" help:"Age at which rows are deleted, such as 90d. If unset, they are kept."`
}

// Index is applied once, at start. What is unset is left to the table.
type Index struct {
	Columns     string `key:"columns" help:"Columns to index, as name[:type],…, or auto. A new table needs this."`
	AutoMax     int    `key:"auto_max" default:"3" help:"The most columns that auto chooses."`
	CubeSize    int    `key:"cube_size" help:"Rows in a cube, and about those in an indexed file. A new table's default is 500000."`
	ColumnStats string `key:"column_stats" help:"Ranges and bins of the indexed columns, as JSON."`
}

// Staging says when rows are flushed and when they are indexed.
type Staging struct {
	Size          Size          `key:"size" default:"256MiB" help:"Parquet bytes at which staged rows are indexed. 0 indexes every flush."`
	MaxAge        time.Duration `key:"max_age" default:"15m" help:"How long a file may stay staged. 0 means any time."`
	FlushInterval time.Duration `key:"flush_interval" default:"10s" help:"How long a record may wait for its commit."`
	MaxPercent    int           `key:"max_percent" default:"1" help:"Share of the table's bytes that may be staged, past the first 4 MiB. 0 means any, and is the default if size or max_age is set."`
}

// Hook is a command or a webhook that runs before each commit.
type Hook struct {
	Name    string        `key:"name" help:"Name in errors."`
	Command Command       `key:"command" help:"A program and its arguments, as a list. No shell reads it."`
	URL     Secret        `key:"url" help:"URL to post to, in place of a command."`
	Token   Secret        `key:"token" help:"Bearer token for the URL."`
	Timeout time.Duration `key:"timeout" default:"30s" help:"Time after which the hook has failed."`
}
