package record

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/connect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/debezium"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Envelope says how Debezium's events become rows.
type Envelope struct {
	Placeholder *debezium.Placeholder
	// IsLog makes a row of each change, with the [debezium.LogFields].
	IsLog bool
	// checkTruncate is nil unless it was set by [Layout.WithTruncateCheck].
	checkTruncate func(*kgo.Record) error
}

// HaltError is about a record that is no misfit, and yet cannot be passed: without it, the later ones would give a wrong table.
type HaltError struct{ error }

func (e *HaltError) Unwrap() error { return e.error }

// WithTruncateCheck returns l with a check of each record that would empty the table. Its error becomes a [*HaltError].
func (l Layout) WithTruncateCheck(check func(*kgo.Record) error) Layout {
	if l.envelope != nil {
		e := *l.envelope
		e.checkTruncate, l.envelope = check, &e
	}
	return l
}

// WithEnvelope returns l for Debezium's events, whose paths start in the row. It must follow
// [Layout.WithShape], and the format must have been made with LogicalTypes.
func (l Layout) WithEnvelope(e Envelope) Layout {
	l.envelope = &e
	l.Format = l.Format.With(func(o *decode.Options) {
		o.Excuses = func(_ *schema.Node, text []byte) bool { return e.Placeholder.IsText(text) }
	})
	return l.alwaysShaping()
}

// WithoutRecordKeys returns l for records that have no keys to take a table's from, as in a file. If it needs that, it is no longer keyed.
func (l Layout) WithoutRecordKeys() Layout {
	if !l.Key().IsSet() {
		l.keying = nil
	}
	return l
}

func (l Layout) isLog() bool { return l.envelope != nil && l.envelope.IsLog }

func isLogField(name string) bool {
	return slices.ContainsFunc(debezium.LogFields[:], func(f schema.Field) bool { return f.Name == schema.Fold(name) })
}

// withLogFields adds to fields, which begin with those of s, the columns of a change log that s lacks.
func withLogFields(s *schema.Schema, fields []schema.Field) ([]schema.Field, error) {
	for _, f := range debezium.LogFields {
		if n := s.Root.Child(f.Name); n == nil {
			fields = append(fields, f)
		} else if !n.Type.Equal(f.Type) || !n.Nullable {
			return nil, fmt.Errorf("column %q belongs to the change log, so it must be a nullable %s, and it is %s", n.Name, f.Type, n.Type)
		}
	}
	return fields, nil
}

// SkipNotices takes the first records that give a table nothing. Unlike a [Writer], it needs no schema,
// which a topic of heartbeats never gets. It takes none unless there is an envelope.
func (l Layout) SkipNotices(records []*kgo.Record, counts *Counts) (taken int) {
	if l.envelope == nil {
		return 0
	}
	opener := connect.NewOpener(l.Format)
	for i, r := range records {
		if r.Attrs.IsControl() {
			counts.Markers++
		} else if e, err := openEvent(opener, r); err == nil && e.Op == debezium.Notice {
			counts.Notices++
		} else {
			return i
		}
	}
	return len(records)
}

func openEvent(opener *connect.Opener, r *kgo.Record) (debezium.Event, error) {
	if r.Value == nil {
		return debezium.Event{Op: debezium.Tombstone}, nil
	}
	return debezium.Open(opener, r.Topic, r.Value)
}

// rowOf returns the row that an event brings, which is null if it brings none.
func (e *Envelope) rowOf(event debezium.Event, r *kgo.Record, opener *connect.Opener) (connect.Object, error) {
	switch {
	case event.Op.HasRow():
		return event.After, nil
	case !e.IsLog || event.Op != debezium.Delete && event.Op != debezium.Truncate:
		return connect.Object{}, nil
	case event.Op == debezium.Truncate:
		return connect.Object{Data: []byte("{}")}, nil
	case !event.Before.IsNull():
		return event.Before, nil
	}
	key, names, err := opener.Key(r.Topic, r.Key)
	if err == nil && connect.IsBare(names) {
		err = errors.New("it is a single value, and does not name its column")
	}
	if err != nil {
		return key, unreadableKey(deletingKey, err)
	}
	return key, nil
}

// withKeyOfRecords gives a key that has no columns the fields of the first change's key.
func (l Layout) withKeyOfRecords(records iter.Seq[*kgo.Record]) Layout {
	if !l.IsKeyed() || l.Key().IsSet() {
		return l
	}
	opener := connect.NewOpener(l.Format)
	for r := range records {
		if e, err := openEvent(opener, r); err != nil || !e.Op.HasRow() && e.Op != debezium.Delete {
			continue
		}
		if _, names, err := opener.Key(r.Topic, r.Key); err == nil && len(names) > 0 && !connect.IsBare(names) {
			var key keyed.Key
			for _, name := range names {
				key.Columns = append(key.Columns, schema.ColumnName(string(name)))
			}
			return l.withKeyColumns(key)
		}
	}
	return l
}

// observer is a [decode.Inference] of whole records.
type observer struct {
	observe func(*kgo.Record) error
	inferred
}

// observeTogether is [decode.ObserveTogether].
func (o observer) observeTogether(records iter.Seq[*kgo.Record]) bool {
	in, ofValues := o.inferred.(decode.Inference)
	return ofValues && decode.ObserveTogether(in, func(yield func([]byte) bool) {
		for r := range records {
			if IsRow(r) && !yield(r.Value) {
				return
			}
		}
	})
}

type inferred interface {
	Schema() (*schema.Schema, error)
	Warnings() []string
}

// newObserver returns one for the rows that records bring.
func (l Layout) newObserver(format decode.Format, base *schema.Schema) observer {
	if l.envelope == nil {
		in := format.NewInference(base)
		return observer{inferred: in, observe: func(r *kgo.Record) error {
			if !IsRow(r) {
				return nil
			}
			return in.Observe(r.Topic, r.Value)
		}}
	}
	in, opener := connect.NewInference(format.Options(), base), connect.NewOpener(format)
	return observer{inferred: in, observe: func(r *kgo.Record) error {
		event, err := openEvent(opener, r)
		row, rowErr := l.envelope.rowOf(event, r, opener)
		if err != nil || rowErr != nil || row.IsNull() {
			return cmp.Or(err, rowErr)
		}
		return in.Observe(row)
	}}
}

// withHiddenKeyFields adds to seen the fields that a key is derived from and that have
// no column. After a restart, the keys of deleting records may be the first to show them.
func (l Layout) withHiddenKeyFields(seen *schema.Schema, records iter.Seq[*kgo.Record]) *schema.Schema {
	if !l.IsKeyed() || l.shaping.derived == nil {
		return seen
	}
	in, opener := connect.NewInference(l.Format.Options(), nil), connect.NewOpener(l.Format)
	for r := range records {
		if r.Value != nil && l.envelope == nil {
			continue
		}
		if key, _, err := opener.Key(r.Topic, r.Key); err == nil {
			_ = in.Observe(key) // A misfit is reported when it is decoded.
		}
	}
	keys, err := in.Schema()
	if err != nil {
		return seen
	}
	keys = keepFields(keys, func(path []string) bool {
		return l.shaping.needs(path) && (l.shaping.HidesPartOf(path...) || l.shaping.Hides(path...) && !has(seen, path))
	})
	if merged, err := schema.Merge(seen, cmp.Or(keys, seen)); err == nil {
		return merged
	}
	return seen
}
