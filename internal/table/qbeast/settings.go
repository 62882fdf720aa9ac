package qbeast

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

const (
	// DefaultCubeSize is the cube size of a new table, in rows.
	DefaultCubeSize = 500_000
	// MaxColumns is the most that can be indexed.
	MaxColumns = indexer.MaxColumns
)

// Settings are the index options that a user gave. A zero field leaves the choice to the table.
type Settings struct {
	Columns Columns
	// Auto, in place of Columns, is the most columns to choose at the first indexing.
	Auto     int
	CubeSize int
	// ColumnStats is the text of a [ColumnStats].
	ColumnStats string
}

// OnKey returns s with the first columns of a key that files have and that can be indexed, or with auto if there are none.
func (s Settings) OnKey(key []string, stored *schema.Schema) Settings {
	const most = 3
	for _, name := range key {
		if _, err := (Columns{{Name: name}}).transformers(stored); err == nil && len(s.Columns) < most {
			s.Columns = append(s.Columns, Column{Name: name})
		}
	}
	if s.Columns == nil {
		s.Auto = most
	}
	return s
}

// Column is a column to index.
type Column struct {
	Name string
	Kind transform.Kind
}

// Columns are the dimensions of an index, in order.
type Columns []Column

// ParseColumns reads qbeast-spark's columnsToIndex: name[:type],…
func ParseColumns(spec string) (columns Columns, err error) {
	for part := range strings.SplitSeq(spec, ",") {
		name, kind, typed := strings.Cut(part, ":")
		c := Column{Name: strings.TrimSpace(name)}
		if c.Name == "" {
			return nil, fmt.Errorf("%q has an empty column name; write name[:type],…", spec)
		}
		if typed {
			c.Kind, err = transform.ParseKind(strings.TrimSpace(kind))
			if err != nil {
				return nil, fmt.Errorf("column %q: %w", c.Name, err)
			}
		}
		if slices.ContainsFunc(columns, c.sameName) {
			return nil, fmt.Errorf("column %q is listed twice", c.Name)
		}
		columns = append(columns, c)
	}
	if len(columns) > MaxColumns {
		return nil, fmt.Errorf("%d columns are too many to index; the limit is %d, and two to four work best", len(columns), MaxColumns)
	}
	return columns, nil
}

func (c Column) sameName(other Column) bool { return schema.Fold(c.Name) == schema.Fold(other.Name) }

func (cs Columns) String() string {
	parts := make([]string, len(cs))
	for i, c := range cs {
		parts[i] = strings.TrimSuffix(c.Name+":"+string(c.Kind), ":")
	}
	return strings.Join(parts, ",")
}

func columnsOf(transformers []transform.Transformer) Columns {
	columns := make(Columns, len(transformers))
	for i, t := range transformers {
		columns[i] = Column{t.Column, t.Kind}
	}
	return columns
}

// transformers checks the columns against a schema.
func (cs Columns) transformers(s *schema.Schema) ([]transform.Transformer, error) {
	transformers := make([]transform.Transformer, len(cs))
	for i, c := range cs {
		node, err := s.Column(c.Name)
		if err == nil {
			transformers[i], err = NewTransformer(node, c.Kind)
		}
		if err != nil {
			return nil, fmt.Errorf("columns to index: %w", err)
		}
	}
	return transformers, nil
}

// hints reads column stats. With strict, a key that no transformer reads is an error.
func hints(text string, transformers []transform.Transformer, strict bool) ([]transform.Hint, error) {
	hints := make([]transform.Hint, len(transformers))
	if text == "" {
		return hints, nil
	}
	stats, err := ParseColumnStats(text)
	if err != nil {
		return nil, err
	}
	var keys []string
	for i, t := range transformers {
		hints[i], err = stats.Hint(t)
		if err != nil {
			return nil, err
		}
		keys = append(keys, StatsKeys(t)...)
	}
	for _, key := range slices.Sorted(maps.Keys(stats)) {
		if strict && !slices.ContainsFunc(keys, func(known string) bool { return schema.Fold(known) == schema.Fold(key) }) {
			return nil, fmt.Errorf("column stats key %q does not apply to the index %s, which reads %q", key, columnsOf(transformers), keys)
		}
	}
	return hints, nil
}
