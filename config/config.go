// Package config turns a file, the environment and flags into one validated value.
package config

import (
	"log/slog"
	"time"

	"github.com/dustin/go-humanize"
)

// Config is the daemon's settings. Get one from [Load], which fills in the defaults.
type Config struct {
	Kafka         Kafka      `key:"kafka"`
	S3            S3         `key:"s3"`
	Log           Log        `key:"log"`
	Listen        string     `key:"listen" default:"127.0.0.1:9464" help:"Address of /metrics, /healthz and /readyz. Port 0 picks a free one."`
	MemoryLimit   Size       `key:"memory_limit" default:"1GiB" help:"Memory for all pipelines together."`
	UntilCaughtUp bool       `key:"until_caught_up" help:"Commit up to the offsets at which the topics end now, finish the indexing that is due, and exit."`
	Pipelines     []Pipeline `key:"pipelines"`
}

// Kafka says how to reach the brokers.
type Kafka struct {
	Brokers        []string      `key:"brokers" help:"Seed brokers, as host:port."`
	SessionTimeout time.Duration `key:"session_timeout" default:"45s" help:"How long the group waits for a silent replica before it moves its partitions."`
}

// S3 says how to reach the buckets of s3:// tables.
type S3 struct {
	Endpoint        string `key:"endpoint" env:"AWS_ENDPOINT_URL_S3,AWS_ENDPOINT_URL" help:"URL of the server, if it is not AWS."`
	Region          string `key:"region" env:"AWS_REGION,AWS_DEFAULT_REGION" help:"Region of the bucket. If unset, the server is asked."`
	AccessKeyID     string `key:"access_key_id" env:"AWS_ACCESS_KEY_ID" help:"If unset, credentials come from AWS's shared file or from the machine's role."`
	SecretAccessKey Secret `key:"secret_access_key" env:"AWS_SECRET_ACCESS_KEY" help:"Goes with the access key."`
	SessionToken    Secret `key:"session_token" env:"AWS_SESSION_TOKEN" help:"Goes with a temporary access key."`
}

// Log says what is logged to standard error.
type Log struct {
	Level  slog.Level `key:"level" default:"info" help:"debug, info, warn or error."`
	Format string     `key:"format" default:"text" oneof:"text,json" help:"How lines are written."`
}

// Pipeline moves topics into one table.
type Pipeline struct {
	Name    string   `key:"name" help:"Name in logs and metrics. Defaults to the last part of the table's location."`
	Topics  []string `key:"topics" help:"Topics to consume."`
	Format  string   `key:"format" default:"json" oneof:"json" help:"Encoding of the records' values."`
	Table   string   `key:"table" help:"A directory, or s3://bucket/prefix."`
	Schema  string   `key:"schema" help:"File with the schema of a new table, as Delta's JSON. If unset, it is inferred at the first flush."`
	AppID   string   `key:"app_id" default:"qbeast-ingest" help:"Name under which the table records the offsets."`
	Group   string   `key:"group" help:"Consumer group. Defaults to a name derived from the table's location."`
	Index   Index    `key:"index"`
	Staging Staging  `key:"staging"`
}

// Index is applied once, at start. What is unset is left to the table.
type Index struct {
	Columns     string `key:"columns" help:"Columns to index, as name[:type],… A new table needs them."`
	CubeSize    int    `key:"cube_size" help:"Rows in a cube, and about those in an indexed file. A new table's default is 500000."`
	ColumnStats string `key:"column_stats" help:"Ranges and bins of the indexed columns, as JSON."`
}

// Staging says when rows are flushed and when they are indexed.
type Staging struct {
	Size          Size          `key:"size" default:"256MiB" help:"Parquet bytes at which staged rows are indexed. 0 indexes every flush."`
	MaxAge        time.Duration `key:"max_age" default:"15m" help:"How long a file may stay staged. 0 means any time."`
	FlushInterval time.Duration `key:"flush_interval" default:"10s" help:"How long a record may wait for its commit."`
}

// Size is a number of bytes, written as 1000000, 256MiB or 1GB.
type Size int64

func (s Size) String() string { return humanize.IBytes(uint64(s)) }

// Secret is a string that is never printed.
type Secret string

func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return "<hidden>"
}

// GoString hides the secret from %#v.
func (s Secret) GoString() string { return s.String() }

// MarshalText hides the secret from encoders.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
