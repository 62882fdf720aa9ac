// Package wiring turns the config into the options of the packages that do the
// work, for the daemon and the commands alike.
package wiring

import (
	"bytes"
	"log/slog"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/usage"
)

// Store returns the store of a pipeline's table.
func Store(c config.Config, p config.Pipeline, logger *slog.Logger) (*store.Retrying, error) {
	s, err := store.Open(p.Table, store.S3Options{
		Endpoint: c.S3.Endpoint, Region: c.S3.Region,
		AccessKeyID: c.S3.AccessKeyID, SecretAccessKey: string(c.S3.SecretAccessKey), SessionToken: string(c.S3.SessionToken),
	})
	return &store.Retrying{Store: s, Logger: logger}, usage.Wrap(err)
}

// TableOptions returns the options of a pipeline's table.
func TableOptions(c config.Config, p config.Pipeline, logger *slog.Logger) (o table.Options, err error) {
	// A pipeline has three batches at most: one filling, one being committed, and one being indexed.
	o = table.Options{BatchSize: int64(c.MemoryLimit) / int64(3*len(c.Pipelines)), Logger: logger}
	if o.Index, err = p.Index.Settings(); err == nil && p.Schema != "" {
		o.Schema, err = readSchema(p.Schema)
	}
	return o, usage.Wrap(err)
}

func readSchema(path string) (*schema.Schema, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, usage.Errorf("schema: %w", err)
	}
	s, err := schema.Parse(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if err != nil {
		return nil, usage.Errorf("schema %s: %w", path, err)
	}
	for n := range s.Root.All() {
		if allowed := schema.ColumnName(n.Name); allowed != n.Name {
			return nil, usage.Errorf("schema %s: Delta forbids the column name %q; call it %q, which receives the same field", path, n.Name, allowed)
		}
	}
	return s, nil
}

// Kafka returns a client of the configured brokers.
func Kafka(k config.Kafka, options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(k.Brokers...), kgo.ClientID("qbeast-ingest"), kgo.DialTimeout(4*time.Second), kgo.DisableClientMetrics(),
	)...)
	return client, usage.Wrap(err)
}
