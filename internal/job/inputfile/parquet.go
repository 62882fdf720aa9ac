package inputfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/constraint"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

// typedRows are those of a Parquet file or a Delta table. The methods are those of [datafile.Reader].
type typedRows interface {
	Schema() *schema.Schema
	IsUntyped(*schema.Node) bool
	Rows() int64
	Batches() iter.Seq2[*column.Batch, error]
}

// withParquet opens a file whose rows go to a table of schema s, which may be nil. Unless all is set, only its columns are read.
func withParquet(f file, s *schema.Schema, all bool, use func(typedRows) error) error {
	if f.IsTable {
		return use(f.delta)
	}
	if f.Size == 0 {
		return errors.New("the file is empty, and so it is not Parquet; write it again, or leave it out")
	}
	opened := f.content
	if f.Size <= fetchBytes { // One request takes less time than one for each column.
		data := make([]byte, f.Size)
		if _, err := opened.ReadAt(data, 0); err != nil {
			return err
		}
		opened = bytes.NewReader(data)
	}
	open := datafile.Open
	if all {
		open = datafile.OpenAll
	}
	r, err := open(opened, f.Size, s)
	if err != nil {
		if isCompressed(opened) {
			return errors.New("the whole file is compressed, and Parquet is read in pieces; unpack it first")
		}
		return err
	}
	return use(r)
}

// extendByParquet adds the columns of f that base lacks. Whether the others fit shows when f is read.
func (fs *Files) extendByParquet(base *schema.Schema, f file) (*schema.Schema, error) {
	known := &schema.Node{}
	if base != nil {
		known = base.Root
	}
	var fields []schema.Field
	err := withParquet(f, base, true, func(r typedRows) (err error) {
		fields, err = parquetColumns{r, fs.options.Decode, func(text string) { fs.note(f, text) }}.extend(known, r.Schema().Root)
		return err
	})
	if err != nil || fields == nil {
		return base, err
	}
	s, err := schema.New(fields)
	switch {
	case err != nil:
		return nil, err
	case base != nil && s.Equal(base):
		return base, nil
	case len(s.Leaves) > fs.options.Decode.MaxColumns:
		return nil, fs.options.Decode.TooWide()
	}
	return s, nil
}

// parquetColumns compares the columns of a file with those of a table.
type parquetColumns struct {
	reader  typedRows
	options decode.Options
	note    func(string)
}

// extend returns the fields of known, with those that found adds. It differs from
// [schema.Merge] in leaving types alone, since a long column takes a file's integers.
func (p parquetColumns) extend(known, found *schema.Node) (fields []schema.Field, err error) {
	fields = slices.Clone(known.Type.Fields)
	for _, child := range found.Children {
		switch same := known.Child(child.Name); {
		case same != nil && same.Type.Kind == child.Type.Kind:
			fields[slices.Index(known.Children, same)].Type.Fields, err = p.extend(same, child)
		case same != nil, known.Type.HasDropped(child.Name), known.Receiver(child.Name) != nil:
		case found.Type.Kind == schema.Struct && p.reader.IsUntyped(child):
			p.note(fmt.Sprintf(noValues, child.Path()))
		default:
			added := child.Field
			added.Type, err = p.newType(child)
			// Other rows lack the field, unless they lack all of the new column that it is in.
			inNewColumn := known.Children == nil && found.Parent != nil
			added.Nullable = added.Nullable || !inNewColumn
			fields = append(fields, added)
		}
		if err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func (p parquetColumns) newType(n *schema.Node) (t schema.Type, err error) {
	t = n.Type
	switch rule := p.rule(n); {
	case rule.IsDeclared() && !rule.Skip:
		t = rule.Type
	case t.IsNested():
		t.Fields, err = p.extend(&schema.Node{}, n)
	case t.Kind != schema.TimestampNTZ || !p.options.NoTimestampNTZ:
	case p.options.TimeZone == time.UTC: // This is the default, so the user may not have said it.
		err = fault.Usagef("column %q has times without a zone, and the table lacks Delta's timestampNtz feature; "+
			"to load them as a timestamp, say their zone, as in --set decode.time_zone=Europe/Madrid or --set decode.time_zone=Etc/UTC", n.Path())
	default:
		t.Kind = schema.Timestamp
	}
	return t, err
}

func (p parquetColumns) rule(n *schema.Node) *decode.Rule {
	if n.Parent == nil {
		return p.options.Rules
	}
	return p.rule(n.Parent).Under(n)
}

// checkDeclared refuses a file's column that is not, and does not widen to, the type that is declared for its field.
func (p parquetColumns) checkDeclared(to, from *schema.Node) error {
	rule := p.rule(to)
	if !rule.IsDeclared() || rule.Skip || to.Type.IsNested() && to.Type.Kind == from.Type.Kind || p.reader.IsUntyped(from) || column.Holds(to.Type, from.Type) {
		return nil
	}
	return fmt.Errorf("types declares %q as %s, and the file has it as %s; a typed value is only ever widened, "+
		"so cast it in shape.columns instead of declaring it, or load the rows as JSON or CSV", to.Path(), to.Type, from.Type)
}

// check refuses the columns that [column.Batch.Append] would silently leave out.
func (p parquetColumns) check(to, from *schema.Node) error {
	if err := p.checkDeclared(to, from); err != nil || from.Type.Kind != to.Type.Kind {
		return err
	}
	for _, child := range from.Children {
		switch target := to.Receiver(child.Name); {
		case target == nil && !p.options.IgnoreUnknown && !to.Type.HasDropped(child.Name) && !p.reader.IsUntyped(child):
			return fmt.Errorf("field %q: %w", child.Path(), decode.ErrNoColumn)
		case target != to.Child(child.Name):
			return fmt.Errorf("column %q was renamed to %q; give it that name in the Parquet file too", child.Path(), target.Path())
		case target != nil:
			if err := p.check(target, child); err != nil {
				return err
			}
		}
	}
	return nil
}

func readParquet(batch *column.Batch, f file, o decode.Options, flush flushFunc) error {
	all := !o.IgnoreUnknown
	for n := range batch.Schema.Root.All() {
		all = all || n.FormerNames() != nil // The check must see a column under its former name.
	}
	return withParquet(f, batch.Schema, all, func(r typedRows) error {
		if err := (parquetColumns{reader: r, options: o}).check(batch.Schema.Root, r.Schema().Root); err != nil {
			return err
		}
		done, filler := 0, constraint.NewFiller(r.Schema(), batch.Schema)
		for rows, err := range r.Batches() {
			if err != nil {
				return fmt.Errorf("after row %d: %w", done, err)
			}
			if err := checkText(rows, done); err != nil {
				return err
			}
			if err := cmp.Or(applyTimeZone(rows, batch.Schema, o), batch.Append(filler.Fill(rows))); err != nil {
				return fmt.Errorf("rows %d to %d: %w", done+1, done+rows.Rows(), err)
			}
			done += rows.Rows()
			if err := flush(int64(float64(f.Size) * float64(done) / float64(max(r.Rows(), int64(done))))); err != nil {
				return err
			}
		}
		return nil
	})
}

// applyTimeZone turns times without a zone into instants, where they go to a timestamp column of s.
// They pass through text, so that a time which the clocks skip or repeat is refused as in a record.
func applyTimeZone(rows *column.Batch, s *schema.Schema, o decode.Options) error {
	for _, c := range rows.Columns {
		target := s.Find(c.Leaf)
		if o.TimeZone == time.UTC || c.Leaf.Type.Kind != schema.TimestampNTZ || target == nil || target.Type.Kind != schema.Timestamp {
			continue
		}
		parser, instants := o.NewParser(), column.New(target)
		for i, micros := range c.Words {
			if c.IsNull(i) {
				continue
			}
			text := time.UnixMicro(micros).UTC().AppendFormat(nil, "2006-01-02T15:04:05.999999")
			if err := parser.Append(instants, text, 0); err != nil {
				return decode.Misfit(target, text, err)
			}
			c.Words[i] = instants.Words[instants.Len()-1]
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
