// Package keyed has what records and tables share about keys: which columns make one, how a key is told
// from any other, and what a batch of records asks of a table that has one live row for each.
package keyed

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Key names top-level columns. The zero value is that of a table without a key.
type Key struct {
	Columns []string `json:"columns"`
	// OrderBy, unless empty, decides between two rows of one key.
	OrderBy string `json:"orderBy,omitempty"`
}

// IsSet reports whether k has columns.
func (k Key) IsSet() bool { return len(k.Columns) > 0 }

// HasColumnsOf reports whether both keys tell rows apart in the same way.
func (k Key) HasColumnsOf(other Key) bool {
	return slices.EqualFunc(k.Columns, other.Columns, isSameName)
}

// Equal reports whether both keys also order rows in the same way.
func (k Key) Equal(other Key) bool {
	return k.HasColumnsOf(other) && isSameName(k.OrderBy, other.OrderBy)
}

func isSameName(a, b string) bool { return schema.Fold(a) == schema.Fold(b) }

func (k Key) String() string { return strings.Join(k.Columns, ",") }

// Unordered is the order of a row whose OrderBy is null, and of any row under a key without one. It is below all others.
const Unordered = math.MinInt64

// Binding reads the keys of batches that have one schema. It is not safe for concurrent use.
type Binding struct {
	Columns []*schema.Node
	// OrderBy may be nil.
	OrderBy *schema.Node
	scratch []byte
}

// Bind fails if s lacks one of the key's columns, or has one whose type does not suit. It may lack OrderBy, which is then null.
func (k Key) Bind(s *schema.Schema) (*Binding, error) {
	b := &Binding{}
	for _, name := range k.Columns {
		n, err := s.Column(name)
		if err != nil {
			return nil, fmt.Errorf("key.columns: %w", err)
		}
		if n.Type.IsNested() || n.Type.IsFloating() {
			return nil, fmt.Errorf("key.columns: column %q is a %s, which cannot be a key; give it an exact type in types, or derive a column in shape.columns", n.Name, n.Type)
		}
		b.Columns = append(b.Columns, n)
	}
	if k.OrderBy != "" {
		b.OrderBy = s.Root.Child(k.OrderBy)
	}
	if n := b.OrderBy; n != nil && (n.Type.IsWide() || !scalar.IsNumber(n.Type) && !scalar.IsTime(n.Type)) {
		return nil, fmt.Errorf("key.order_by: column %q is a %s, and must be a date, a time or a number of at most %d digits; declare it in types, or derive such a column in shape.columns",
			n.Name, n.Type, schema.MaxInt64Digits)
	}
	return b, nil
}

// IsExact reports whether an ID's lead is the whole key, so that it has no hash.
func (b *Binding) IsExact() bool { return len(b.Columns) == 1 && !b.Columns[0].Type.IsBytes() }

// ID returns that of a row. If one of its key's columns is null, it returns that column instead.
func (b *Binding) ID(rows *column.Batch, row int) (_ ID, null *schema.Node) {
	var id ID
	b.scratch = b.scratch[:0]
	for i, n := range b.Columns {
		c := rows.Columns[n.FirstLeaf]
		switch {
		case c.IsNull(row):
			return ID{}, n
		case b.IsExact():
			return ID{Lead: c.Words[row]}, nil
		case i == 0:
			id.Lead = Lead(n.Type, scalar.At(c, row))
		}
		if c.Offsets == nil {
			b.scratch = binary.LittleEndian.AppendUint64(b.scratch, uint64(c.Words[row]))
		} else {
			b.scratch = append(binary.AppendUvarint(b.scratch, uint64(len(c.Bytes(row)))), c.Bytes(row)...)
		}
	}
	hash := xxh3.Hash128(b.scratch)
	id.High, id.Low = hash.Hi, hash.Lo
	return id, nil
}

// Order returns a number that orders rows as their OrderBy does.
func (b *Binding) Order(rows *column.Batch, row int) int64 {
	if b.OrderBy == nil || rows.Columns[b.OrderBy.FirstLeaf].IsNull(row) {
		return Unordered
	}
	return scalar.At(rows.Columns[b.OrderBy.FirstLeaf], row).Word
}
