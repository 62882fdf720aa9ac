// Package record turns Kafka's records into rows. A [Layout] says how, and a [Writer] does it for
// a topic, or a [Loader] for files. The formats, and the steps after decoding, are packages under this one.
package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/constraint"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Layout says how records become rows.
type Layout struct {
	Format decode.Format
	// Evolves lets a new field add a column.
	Evolves bool
	// Parts are the records' own fields that get columns.
	Parts []kafkacolumn.Part
	// OmitRecord leaves a misfit only its topic, partition, offset and time.
	OmitRecord bool

	// shaping is nil unless it was set by [Layout.WithShape] or [Layout.For].
	shaping     *shaping
	constraints constraint.Set
	// keying is nil unless it was set by [Layout.WithKey].
	keying *keying
	// envelope is nil unless it was set by [Layout.WithEnvelope].
	envelope *Envelope
}

// Prepare fetches what the format needs to read r, as [decode.Format.Prepare] does.
func (l *Layout) Prepare(ctx context.Context, r *kgo.Record) error {
	if IsRow(r) {
		if err := l.Format.Prepare(ctx, r.Topic, r.Value); err != nil || l.envelope == nil {
			return err
		}
	}
	if registered, ok := l.Format.(*typed.Format); ok && (l.envelope != nil || l.IsKeyed() && !l.KeepsFirst()) && !r.Attrs.IsControl() {
		return registered.PrepareKey(ctx, r.Topic, r.Key)
	}
	return nil
}

// Shapes reports whether decoded records are shaped. The table then lacks the types of some fields, which an inference must find.
func (l Layout) Shapes() bool { return l.shaping != nil }

// Uncounted returns l without the counters of its format, for records that will be decoded again.
func (l Layout) Uncounted() Layout {
	l.Format = l.Format.With(func(o *decode.Options) { *o = o.Uncounted() })
	return l
}

// isPayload reports whether a top-level column is filled from the records' values.
func (l Layout) isPayload(n *schema.Node) bool {
	return !slices.ContainsFunc(l.Parts, func(p kafkacolumn.Part) bool { return schema.Fold(n.Name) == p.ColumnName() }) && (!l.isLog() || !isLogField(n.Name))
}

// plan is the way from records to the rows of a table, for one set of fields.
type plan struct {
	// decoded is the schema that records are decoded with, and rows the table's. Without shaping they are the same.
	decoded, rows *schema.Schema
	*binding
}

// plan takes the table's schema, and one that records have been decoded with or an inference has made of that. One may be nil.
func (l Layout) plan(table, seen *schema.Schema) (p plan, err error) {
	if l.Shapes() {
		return l.bind(table, seen)
	}
	if table != nil && seen != nil {
		table, err = schema.Merge(table, seen)
	}
	if err == nil {
		p.decoded, err = l.withOwnColumns(cmp.Or(table, seen))
	}
	p.rows = p.decoded
	return p, err
}

// withOwnColumns returns s with the columns that it lacks for the parts and for rescued values.
func (l Layout) withOwnColumns(s *schema.Schema) (*schema.Schema, error) {
	options := l.Format.Options()
	s, err := options.WithRescuedColumn(s)
	if err == nil {
		err = options.Rules.Check(s.Root)
	}
	if err != nil {
		return nil, err
	}
	fields := slices.Clone(s.Root.Type.Fields)
	for _, p := range l.Parts {
		if n := s.Root.Child(p.ColumnName()); n == nil {
			fields = append(fields, p.Field(p.ColumnName()))
		} else if err := p.Check(n); err != nil {
			return nil, err
		}
	}
	if l.isLog() {
		fields, err = withLogFields(s, fields)
	}
	switch {
	case err != nil:
		return nil, err
	case s.Select(l.isPayload) == nil:
		return nil, errors.New("the schema has no column beside those of kafka_columns")
	case len(fields) == len(s.Root.Children):
		return s, nil
	default:
		return schema.New(fields)
	}
}

// Complete returns a table's schema, which may be nil, with the columns that it gets whatever the records.
func (l Layout) Complete(table *schema.Schema) (*schema.Schema, error) {
	if table == nil {
		return nil, nil
	}
	p, err := l.plan(table, nil)
	return p.rows, err
}

// NewWriter returns one for a table's schema, or nil if that is nil or the key is left to the first record.
func (l Layout) NewWriter(table *schema.Schema) (*Writer, error) {
	if table == nil {
		return nil, nil
	}
	p, err := l.plan(table, nil)
	if err != nil || l.IsKeyed() && !l.Key().IsSet() {
		return nil, err
	}
	return l.newWriter(p, column.NewBatch(p.rows)), nil
}

// Findings are what an inference has to say beside its schema.
type Findings struct {
	// Refusals say why records added no column. A decoder can only say that one is missing.
	Refusals map[*kgo.Record]error
	Warnings []string
}

// Infer returns a table's schema, which may be nil, with the columns that records add.
func (l Layout) Infer(table *schema.Schema, records iter.Seq[*kgo.Record]) (*schema.Schema, error) {
	w, _, err := l.Evolve(table, nil, records)
	if err != nil {
		return nil, err
	}
	return w.rows.Schema, nil
}

// Evolve returns a writer for a table's schema with the columns that records add, and with what the previous writer had
// learnt of their fields. No record may be a marker. Table and previous may be nil. If the schema is the previous writer's, so is the batch.
func (l Layout) Evolve(table *schema.Schema, previous *Writer, records iter.Seq[*kgo.Record]) (*Writer, Findings, error) {
	var seen *schema.Schema
	if previous != nil && l.Shapes() {
		seen, l = previous.plan.decoded, l.withKeyColumns(previous.Key())
	}
	l = l.withKeyOfRecords(records)
	findings := Findings{Refusals: map[*kgo.Record]error{}}
	p, err := l.evolve(table, seen, func(base *schema.Schema) (*schema.Schema, error) { return l.infer(base, records, &findings) })
	if err != nil {
		return nil, findings, err
	}
	if l.Shapes() && (previous == nil || !previous.plan.inferred) {
		findings.Warnings = append(findings.Warnings, l.unseen(table, p, records)...)
	}
	if previous != nil && previous.rows.Schema.Equal(p.rows) {
		return l.newWriter(p, previous.rows), findings, nil
	}
	return l.newWriter(p, column.NewBatch(p.rows)), findings, nil
}

// inferFunc returns base, which may be nil, with the columns that some records add.
type inferFunc func(base *schema.Schema) (*schema.Schema, error)

func (l Layout) evolve(table, seen *schema.Schema, infer inferFunc) (before plan, err error) {
	if table != nil {
		before, err = l.plan(table, seen)
		if err != nil || !l.Evolves && !l.Shapes() {
			return before, err
		}
	}
	seen, err = infer(before.decoded)
	switch {
	case err != nil:
		return plan{}, err
	case l.Shapes():
		p, err := l.bindInferred(table, before, seen)
		if err == nil && p.unkeyed != nil {
			err = fault.Usage(cmp.Or(p.conflict, p.unkeyed))
		}
		return p, err
	default:
		return l.plan(table, seen)
	}
}

func (l Layout) infer(base *schema.Schema, records iter.Seq[*kgo.Record], findings *Findings) (*schema.Schema, error) {
	if base != nil {
		base = base.Select(l.isPayload)
	}
	inference := l.newObserver(l.Format, base)
	var refusal error
	if !inference.observeTogether(records) {
		for r := range records {
			if err := inference.observe(r); err != nil {
				refusal, findings.Refusals[r] = cmp.Or(refusal, err), err
			}
		}
	}
	findings.Warnings = inference.Warnings()
	found, err := inference.Schema()
	if err == nil { // A field with the name of a part gets no column.
		found = found.Select(l.isPayload)
		if found == nil {
			err = decode.ErrNoColumns
		}
	}
	switch {
	case errors.Is(err, decode.ErrNoColumns) && refusal != nil:
		return nil, fmt.Errorf("%w; the first was refused: %w", err, refusal)
	case errors.Is(err, decode.ErrNoColumns) && l.envelope != nil:
		return nil, fmt.Errorf("%w, and deletes and truncates wait for the table's first row", err)
	case err != nil:
		return nil, err
	default:
		return l.withHiddenKeyFields(found, records), nil
	}
}
