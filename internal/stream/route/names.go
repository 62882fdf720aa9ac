package route

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// longestName leaves room for the rest of a folder's name, which may have 255 bytes.
const longestName = 128

// validName has no _ at its start, where it would name a hidden folder such as _delta_log.
var validName = regexp.MustCompile(`^[a-zA-Z0-9-][\w-]*(?:\.[\w-]+)*$`)

// names reads the value that names each row's table.
type names struct {
	column  *column.Column
	scratch []byte
}

func namesIn(rows *column.Batch, name string) (*names, error) {
	n := rows.Schema.Root.Receiver(name)
	if n == nil {
		return nil, misfit(name, "the record has no value to name its table", nil)
	}
	if !slices.Contains([]schema.Kind{schema.String, schema.Byte, schema.Short, schema.Integer, schema.Long}, n.Type.Kind) {
		return nil, misfit(name, "only a string or a whole number can name a table; derive one in shape.columns", nil)
	}
	return &names{column: rows.Columns[n.FirstLeaf]}, nil
}

// at returns text that is valid until the next call. It is empty for a null.
func (n *names) at(row int) []byte {
	switch {
	case n.column.IsNull(row):
		return nil
	case n.column.Leaf.Type.Kind == schema.String:
		return n.column.Bytes(row)
	default:
		n.scratch = strconv.AppendInt(n.scratch[:0], n.column.Words[row], 10)
		return n.scratch
	}
}

func checkName(column string, name []byte) error {
	switch {
	case len(name) == 0:
		return misfit(column, "the record has no value to name its table", nil)
	case len(name) > longestName || !validName.Match(name):
		return misfit(column, fmt.Sprintf("a table's name has up to %d letters, digits, - and inner _ and dots; derive such a name in shape.columns", longestName), name)
	default:
		return nil
	}
}

func misfit(column, reason string, name []byte) error {
	return &decode.Error{Field: column, Reason: errors.New(reason), Excerpt: decode.Excerpt(name)}
}
