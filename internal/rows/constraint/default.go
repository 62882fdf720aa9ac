package constraint

import (
	"errors"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/expr"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Default is the value that a column gets where a record lacks its field. It is safe for concurrent use.
type Default struct {
	// value has one entry, which is not null.
	value *column.Column
}

// DefaultOf returns that of a column. It is nil if there is none, if it is null, or if [CheckDefaults] refuses it.
func DefaultOf(n *schema.Node) *Default {
	d, _ := computeDefault(n) // A table with such a default is not written.
	return d
}

// CheckDefaults names the first default that cannot be computed.
func CheckDefaults(s *schema.Schema) error {
	for n := range s.Root.All() {
		if _, err := computeDefault(n); err != nil {
			return fmt.Errorf("the default of column %q (%.200s) cannot be computed: %w", n.Path(), n.Default(), err)
		}
	}
	return nil
}

func computeDefault(n *schema.Node) (*Default, error) {
	if n.Default() == "" {
		return nil, nil
	}
	e, err := expr.Compile(n.Default(), nil, expr.Options{})
	if err != nil {
		return nil, err
	}
	if _, typed := e.Type(); !typed {
		return nil, nil
	}
	if n.Parent.Parent != nil || n.Type.IsNested() {
		return nil, errors.New("only a primitive column at the top level can have one")
	}
	e, err = e.StoredAs(n.Type)
	if err != nil {
		return nil, err
	}
	nullable, _ := schema.New([]schema.Field{{Name: n.Name, Type: n.Type, Nullable: true}}) // The field is valid.
	leaves, failures, err := e.Evaluate(&column.Batch{}, 1, nullable.Leaves[0], column.MaxSize)
	if len(failures) > 0 {
		err = failures[0].Err
	}
	if err != nil || leaves[0].IsNull(0) {
		return nil, err
	}
	return &Default{leaves[0]}, nil
}

// AppendTo adds the value to its column, and returns the bytes that it takes beyond [column.EntrySize].
func (d *Default) AppendTo(c *column.Column) (size int) {
	if !c.Leaf.Type.IsBytes() {
		c.AppendWord(d.value.Words[0], 0)
		return 0
	}
	c.AppendBytes(d.value.Bytes(0), 0)
	if c.Leaf.Type.IsWide() {
		return 0
	}
	return len(d.value.Bytes(0))
}

// Filler adds to rows of one schema those columns of a table that they lack, and that have a default.
type Filler struct {
	filled   *schema.Schema
	defaults []*Default
}

// NewFiller returns nil, which adds nothing, if there is no such column.
func NewFiller(rows, table *schema.Schema) *Filler {
	f, fields := &Filler{}, slices.Clip(rows.Root.Type.Fields)
	for _, n := range table.Root.Children {
		if d := DefaultOf(n); d != nil && rows.Root.Child(n.Name) == nil {
			f.defaults, fields = append(f.defaults, d), append(fields, n.Field)
		}
	}
	if f.defaults == nil {
		return nil
	}
	f.filled, _ = schema.New(fields) // The names differ, and each field is valid.
	return f
}

// Fill returns a batch that shares the columns of rows, and has the others after them.
func (f *Filler) Fill(rows *column.Batch) *column.Batch {
	if f == nil {
		return rows
	}
	filled := &column.Batch{Schema: f.filled, Columns: slices.Clip(rows.Columns)}
	for _, d := range f.defaults {
		c := column.New(f.filled.Leaves[len(filled.Columns)])
		for range rows.Rows() {
			d.AppendTo(c)
		}
		filled.Columns = append(filled.Columns, c)
	}
	return filled
}
