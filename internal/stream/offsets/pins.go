package offsets

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// A table cannot record an offset before a record has given it a schema. Until
// then, where a topic starts is pinned in an object beside the log: the txns
// that the first commit will write, as a JSON object of appId to version.

func (a App) pinName(topic string) string {
	const longest = 200 // A topic's name may have 249 bytes, and a file's only 255.
	if len(topic) > longest {
		topic = fmt.Sprintf("%s-%.8x", topic[:longest], sha256.Sum256([]byte(topic)))
	}
	return fmt.Sprintf("_qbeast_ingest/start/%.8x-%s.json", sha256.Sum256([]byte(a)), topic)
}

// Open returns app's ledger, with the pinned starts of those topics that the table has no offsets of.
func Open(ctx context.Context, s store.Store, app App, stored txn.AppVersions, topics []string) (Ledger, error) {
	l := Ledger{App: app, pins: txn.AppVersions{}}
	for _, topic := range topics {
		if l.Knows(stored, topic) {
			continue
		}
		text, err := s.Get(ctx, app.pinName(topic))
		if err == nil {
			err = json.Unmarshal(text, &l.pins)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return l, fmt.Errorf("the pinned start of topic %q: %w", topic, err)
		}
	}
	return l, nil
}

// Knows reports whether a topic has been consumed, or its start pinned.
func (l Ledger) Knows(stored txn.AppVersions, topic string) bool {
	return l.version(stored, l.App.TopicID(topic)) != txn.None
}

// Pin records where topics start. write is the store's Create, so that the
// first of racing replicas decides for all, or its Put.
func (l Ledger) Pin(ctx context.Context, write func(context.Context, string, []byte) error, topics []string, next map[Partition]int64, metadata *Metadata) error {
	for _, topic := range topics {
		pins := txn.AppVersions{l.App.TopicID(topic): metadata.IDs[topic]}
		for p, offset := range next {
			if p.Topic == topic {
				pins[l.App.Offset(p)] = offset - 1
			}
		}
		text, err := json.Marshal(pins)
		if err == nil {
			err = write(ctx, l.App.pinName(topic), text)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
