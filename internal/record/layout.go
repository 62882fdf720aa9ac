// Package record turns Kafka's records into rows. A [Layout] says how, and a
// [Writer] does it. The formats, and the steps after decoding, are packages under this one.
package record

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/kafkacolumn"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Layout says how records become rows.
type Layout struct {
	Format decode.Format
	// Evolves lets a new field add a column.
	Evolves bool
	// Parts are the records' own fields that get columns.
	Parts []kafkacolumn.Part
	// NoTimestampNTZ says that the table's protocol rules out a timestamp_ntz column.
	NoTimestampNTZ bool
}

func (l Layout) format() decode.Format {
	return l.Format.With(func(o *decode.Options) { o.NoTimestampNTZ = l.NoTimestampNTZ })
}

// Uncounted returns l without the counters of its format, for records that will be decoded again.
func (l Layout) Uncounted() Layout {
	l.Format = l.Format.With(func(o *decode.Options) { *o = o.Uncounted() })
	return l
}

// isPayload reports whether a top-level column is filled from the records' values.
func (l Layout) isPayload(n *schema.Node) bool {
	return !slices.ContainsFunc(l.Parts, func(p kafkacolumn.Part) bool { return schema.Fold(n.Name) == p.ColumnName() })
}

// Complete returns s, which may be nil, with the columns that it lacks for the parts and for rescued values.
func (l Layout) Complete(s *schema.Schema) (*schema.Schema, error) {
	if s == nil {
		return nil, nil
	}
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
	switch {
	case s.Select(l.isPayload) == nil:
		return nil, errors.New("the schema has no column beside those of kafka_columns")
	case len(fields) == len(s.Root.Children):
		return s, nil
	default:
		return schema.New(fields)
	}
}

// Infer returns base, which may be nil, with the columns that records add.
func (l Layout) Infer(base *schema.Schema, records iter.Seq[*kgo.Record]) (*schema.Schema, error) {
	return l.infer(base, records, &Findings{})
}

// Findings are what an inference has to say beside its schema.
type Findings struct {
	// Refusals say why records added no column. A decoder can only say that one is missing.
	Refusals map[*kgo.Record]error
	Warnings []string
}

// Evolve returns a writer for base, which may be nil, with the columns that records add.
func (l Layout) Evolve(base *schema.Schema, records iter.Seq[*kgo.Record]) (_ *Writer, found Findings, _ error) {
	s, err := l.Complete(base)
	if base == nil || l.Evolves {
		s, err = l.infer(base, records, &found)
	}
	if err != nil {
		return nil, found, err
	}
	return l.NewWriter(column.NewBatch(s)), found, nil
}

func (l Layout) infer(base *schema.Schema, records iter.Seq[*kgo.Record], findings *Findings) (*schema.Schema, error) {
	findings.Refusals = map[*kgo.Record]error{}
	var known *schema.Schema
	if base != nil {
		known = base.Select(l.isPayload)
	}
	inference := l.format().NewInference(known)
	var refusal error
	for r := range records {
		if err := inference.Observe(r.Topic, r.Value); err != nil {
			refusal = cmp.Or(refusal, err)
			findings.Refusals[r] = err
		}
	}
	findings.Warnings = inference.Warnings()
	found, err := inference.Schema()
	if err == nil { // A field with the name of a part gets no column.
		if found = found.Select(l.isPayload); found == nil {
			err = decode.ErrNoColumns
		}
	}
	switch {
	case errors.Is(err, decode.ErrNoColumns) && refusal != nil:
		return nil, fmt.Errorf("%w; the first was refused: %w", err, refusal)
	case err == nil && base != nil:
		found, err = schema.Merge(base, found)
	}
	if err != nil {
		return nil, err
	}
	return l.Complete(found)
}
