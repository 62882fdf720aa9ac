package inputfile

import (
	"fmt"
	"os"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

func withParquet(f file, only *schema.Schema, use func(*datafile.Reader) error) error {
	opened, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer opened.Close()
	r, err := datafile.Open(opened, f.size, only)
	if err != nil {
		return err
	}
	return use(r)
}

// extendByParquet adds the columns of f that base lacks. Whether the others fit shows when f is read.
func extendByParquet(base *schema.Schema, f file, o decode.Options) (s *schema.Schema, err error) {
	known := &schema.Node{}
	if base != nil {
		known = base.Root
	}
	err = withParquet(f, nil, func(r *datafile.Reader) (err error) {
		s, err = schema.New(extended(known, r.Schema().Root))
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case base != nil && s.Equal(base):
		return base, nil
	case len(s.Leaves) > o.MaxColumns:
		return nil, o.TooWide()
	}
	return s, nil
}

// extended differs from [schema.Merge] in leaving types alone, since a long column takes a file's integers.
func extended(known, found *schema.Node) []schema.Field {
	fields := slices.Clone(known.Type.Fields)
	for _, child := range found.Children {
		if same := known.Child(child.Name); same == nil && !known.Type.HasDropped(child.Name) && known.Receiver(child.Name) == nil {
			added := child.Field
			added.Nullable = true
			fields = append(fields, added)
		} else if same != nil && same.Type.Kind == child.Type.Kind {
			fields[slices.Index(known.Children, same)].Type.Fields = extended(same, child)
		}
	}
	return fields
}

func readParquet(batch *column.Batch, f file, o decode.Options, flush func(bytesRead int64) error) error {
	only := batch.Schema
	for n := range batch.Schema.Root.All() {
		if !o.IgnoreUnknown || n.FormerNames() != nil { // The check must see a column under its former name.
			only = nil
		}
	}
	return withParquet(f, only, func(r *datafile.Reader) error {
		if err := checkColumns(batch.Schema.Root, r.Schema().Root, o); err != nil {
			return err
		}
		done := 0
		for rows, err := range r.Batches() {
			if err != nil {
				return fmt.Errorf("after row %d: %w", done, err)
			}
			if err := checkText(rows, done); err != nil {
				return err
			}
			if err := batch.Append(rows); err != nil {
				return fmt.Errorf("rows %d to %d: %w", done+1, done+rows.Rows(), err)
			}
			done += rows.Rows()
			if err := flush(int64(float64(f.size) * float64(done) / float64(max(r.Rows(), int64(done))))); err != nil {
				return err
			}
		}
		return nil
	})
}

// checkColumns refuses what [column.Batch.Append] would silently leave out or read as UTC.
func checkColumns(to, from *schema.Node, o decode.Options) error {
	if from.Type.Kind == schema.TimestampNTZ && to.Type.Kind == schema.Timestamp && o.TimeZone != time.UTC {
		return fmt.Errorf("column %q has times without a zone, which can be read from Parquet only as UTC, and the time zone is set to %s", from.Path(), o.TimeZone)
	}
	if from.Type.Kind != to.Type.Kind {
		return nil
	}
	for _, child := range from.Children {
		if target := to.Child(child.Name); target != nil {
			if err := checkColumns(target, child, o); err != nil {
				return err
			}
		} else if now := to.Receiver(child.Name); now != nil {
			return fmt.Errorf("column %q was renamed to %q; give it that name in the Parquet file too", child.Path(), now.Path())
		} else if !o.IgnoreUnknown && !to.Type.HasDropped(child.Name) {
			return fmt.Errorf("field %q: %w", child.Path(), decode.ErrNoColumn)
		}
	}
	return nil
}

func checkText(rows *column.Batch, before int) error {
	for _, c := range rows.Columns {
		if c.Leaf.Type.Kind != schema.String {
			continue
		}
		for row := range rows.Rows() {
			for i, end := c.Entries(row); i < end; i++ {
				if !utf8.Valid(c.Bytes(i)) {
					return fmt.Errorf("row %d: column %q has a string that is not UTF-8", before+row+1, c.Leaf.Path())
				}
			}
		}
	}
	return nil
}
