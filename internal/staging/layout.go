package staging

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
}

// isPayload reports whether a top-level column is filled from the records' values.
func (l Layout) isPayload(n *schema.Node) bool {
	return !slices.ContainsFunc(l.Parts, func(p kafkacolumn.Part) bool { return schema.Fold(n.Name) == p.ColumnName() })
}

// Complete returns s, which may be nil, with the columns of the parts that it lacks.
func (l Layout) Complete(s *schema.Schema) (*schema.Schema, error) {
	if s == nil {
		return nil, nil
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
	return l.infer(base, records, func(*kgo.Record, error) {})
}

func (l Layout) infer(base *schema.Schema, records iter.Seq[*kgo.Record], refused func(*kgo.Record, error)) (*schema.Schema, error) {
	var known *schema.Schema
	if base != nil {
		known = base.Select(l.isPayload)
	}
	inference := l.Format.NewInference(known)
	var refusal error
	for r := range records {
		if err := inference.Observe(r.Topic, r.Value); err != nil {
			refusal = cmp.Or(refusal, err)
			refused(r, err)
		}
	}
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

// rowWriter adds records to a batch.
type rowWriter struct {
	rows    *column.Batch
	decoder decode.Decoder
	// payload shares those columns of rows that the decoder fills.
	payload *column.Batch
	parts   []partColumn
}

type partColumn struct {
	part kafkacolumn.Part
	node *schema.Node
}

// newWriter takes a batch whose schema is complete.
func (l Layout) newWriter(rows *column.Batch) *rowWriter {
	w := &rowWriter{payload: &column.Batch{Schema: rows.Schema.Select(l.isPayload)}}
	w.decoder = l.Format.NewDecoder(w.payload.Schema)
	for _, p := range l.Parts {
		w.parts = append(w.parts, partColumn{p, rows.Schema.Root.Child(p.ColumnName())})
	}
	w.use(rows)
	return w
}

// use turns to another batch of the same schema.
func (w *rowWriter) use(rows *column.Batch) {
	w.rows, w.payload.Columns = rows, w.payload.Columns[:0]
	for _, n := range rows.Schema.Root.Children {
		if !slices.ContainsFunc(w.parts, func(p partColumn) bool { return p.node == n }) {
			w.payload.Columns = append(w.payload.Columns, rows.Columns[n.FirstLeaf:n.EndLeaf]...)
		}
	}
}

func (w *rowWriter) write(r *kgo.Record) error {
	if err := w.decoder.Decode(w.payload, r.Topic, r.Value); err != nil {
		return err
	}
	for _, p := range w.parts {
		if err := p.part.Append(w.rows, p.node, r); err != nil {
			w.rows.Truncate(w.payload.Rows() - 1)
			return err
		}
	}
	return nil
}
