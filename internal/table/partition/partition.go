// Package partition splits a table's rows by its partition columns. A data file
// holds one partition and lacks those columns: the log has their values, as text.
package partition

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Scheme is the partitioning of rows of one schema. It may have no columns.
type Scheme struct {
	// Names are those of the partition columns, in order, as the schema spells them.
	Names []string
	// Stored is the schema without them, which data files have.
	Stored *schema.Schema

	columns []*schema.Node
}

// New finds the named columns in s, also if they have been renamed since.
func New(s *schema.Schema, names []string) (*Scheme, error) {
	p := &Scheme{Stored: s}
	if len(names) == 0 {
		return p, nil
	}
	for _, name := range names {
		n := Column(s, name)
		switch {
		case n == nil:
			_, err := s.Column(name)
			return nil, fmt.Errorf("the table is to be partitioned by %q, but %w", name, err)
		case n.Type.IsNested() || n.Type.Kind == schema.Binary:
			return nil, fmt.Errorf("column %q is %s, which a table cannot be partitioned by", n.Name, n.Type)
		case slices.Contains(p.columns, n):
			return nil, fmt.Errorf("column %q is given twice to partition by", n.Name)
		}
		p.Names, p.columns = append(p.Names, n.Name), append(p.columns, n)
	}
	p.Stored = s.Select(func(n *schema.Node) bool { return !slices.Contains(p.columns, n) })
	if p.Stored == nil {
		return nil, fmt.Errorf("a table cannot be partitioned by all its columns, %q", p.Names)
	}
	return p, nil
}

// Column returns the top-level column that has or once had a name, or nil.
func Column(s *schema.Schema, name string) *schema.Node {
	return cmp.Or(s.Root.Child(name), s.Root.Receiver(name))
}

// in returns the partition columns of a batch.
func (p *Scheme) in(batch *column.Batch) []*column.Column {
	columns := make([]*column.Column, len(p.Names))
	for i, name := range p.Names {
		columns[i] = batch.Columns[batch.Schema.Root.Child(name).FirstLeaf]
	}
	return columns
}

// Split returns the rows of each partition that a batch has, in the order of their first rows.
func (p *Scheme) Split(batch *column.Batch) (partitions [][]uint32) {
	if len(p.Names) == 0 && batch.Rows() > 0 {
		return [][]uint32{column.Sequence(batch.Rows())}
	}
	columns, places := p.in(batch), map[string]int{}
	var key []byte
	for row := range batch.Rows() {
		key = appendKey(key[:0], columns, row)
		place, isKnown := places[string(key)]
		if !isKnown {
			place = len(partitions)
			places[string(key)], partitions = place, append(partitions, nil)
		}
		partitions[place] = append(partitions[place], uint32(row))
	}
	return partitions
}

// appendKey gives an empty string the key of null, since the log cannot tell the two apart.
func appendKey(key []byte, columns []*column.Column, row int) []byte {
	for _, c := range columns {
		switch {
		case c.IsNull(row):
			key = append(key, 0)
		case c.Leaf.Type.IsBytes():
			key = append(binary.AppendUvarint(key, uint64(len(c.Bytes(row)))), c.Bytes(row)...)
		default:
			key = binary.LittleEndian.AppendUint64(append(key, 1), uint64(c.Words[row]))
		}
	}
	return key
}
