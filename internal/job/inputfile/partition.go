package inputfile

import (
	"bytes"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// partition is a folder named as Hive does, such as day=2026-01-01. It gives a column to all the rows under it.
type partition struct {
	folder, name string
	// value is empty for null.
	value string
}

// partitionsOf returns the partition folders in a path, as the user wrote it.
func partitionsOf(path string) (partitions []partition, err error) {
	for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(path)), "/") {
		name, value, ok := strings.Cut(folder, "=")
		if !ok || name == "" {
			continue
		}
		if value == hiveNull {
			value = ""
		}
		p := partition{folder, unescape(name), unescape(value)}
		if !utf8.ValidString(p.name) || !utf8.ValidString(p.value) {
			return nil, fmt.Errorf("the name of the folder %q is not UTF-8; rename it", folder)
		}
		if slices.ContainsFunc(partitions, func(above partition) bool { return schema.Fold(above.name) == schema.Fold(p.name) }) {
			return nil, fmt.Errorf("two folders give the column %q; rename one, or give the path from inside the first", p.name)
		}
		partitions = append(partitions, p)
	}
	return partitions, nil
}

// unescape undoes Hive's percent escapes. A name with a stray percent sign was never escaped.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// record returns the folder's value as a JSON record for an inference that started from base.
func (p partition) record(base *schema.Schema) []byte {
	m := newMember("{", p.name, base)
	return append(m.appendValue(m.key, p.value), '}')
}

// withOptionalPartitions returns s with nullable partition columns that have no default, so that a file need not have them.
func withOptionalPartitions(s *schema.Schema, partitions []partition) (*schema.Schema, error) {
	fields := slices.Clone(s.Root.Type.Fields)
	for _, p := range partitions {
		if i := slices.Index(s.Root.Children, s.Root.Receiver(p.name)); i >= 0 {
			fields[i] = fields[i].WithoutDefault()
			fields[i].Nullable = true
		}
	}
	return schema.New(fields)
}

// fill gives the folder's value to all rows. Some writers keep the column in the file too, and then the two must agree.
func (p partition) fill(rows *column.Batch, o decode.Options) error {
	n := rows.Schema.Root.Receiver(p.name)
	switch {
	case n == nil && (p.value == "" || o.IgnoreUnknown || o.Rules.Child(p.name).IsSkipped() || rows.Schema.Root.Type.HasDropped(p.name)):
		return nil
	case n == nil:
		return decode.ErrNoColumn
	case n.Type.IsNested():
		return fmt.Errorf("column %q is %s, which cannot take the name of a folder", n.Path(), n.Type)
	}
	inFile, filled, parser := rows.Columns[n.FirstLeaf], column.New(n), o.NewParser()
	for row := range inFile.Len() {
		if p.value == "" {
			filled.AppendNull(0, 0)
		} else if err := parser.Append(filled, []byte(p.value), 0); err != nil {
			return decode.Misfit(n, []byte(p.value), err)
		}
		if !inFile.IsNull(row) && (p.value == "" || !sameValue(inFile, filled, row)) {
			return fmt.Errorf("the file has another value in its own column %q; rename the folder, or give the path from inside it", n.Path())
		}
	}
	*inFile = *filled
	return nil
}

func sameValue(a, b *column.Column, row int) bool {
	if a.Leaf.Type.IsBytes() {
		return bytes.Equal(a.Bytes(row), b.Bytes(row))
	}
	return a.Words[row] == b.Words[row]
}
