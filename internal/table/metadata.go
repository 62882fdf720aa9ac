package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// ErrSchemaChanged means that the rows do not fit the schema that the table now has.
var ErrSchemaChanged = errors.New("the table's schema has changed")

// creatorProperty marks the tables that this program made.
const creatorProperty = "qbeast.ingest.createdBy"

// metadata returns what the table's metadata, as it now stands, must become for
// the draft, or nil if it can stay. An append by qbeast-spark can be lost to needless changes.
func (d *draft) metadata(now *State) (*txn.Metadata, error) {
	if d.base.Exists() && (!now.Exists() || now.metadata.ID != d.base.metadata.ID) {
		return nil, fmt.Errorf("%s was deleted while it was being written; start again to make it anew", d.table.Location())
	}
	s, err := d.tableSchema(now)
	if err != nil {
		return nil, err
	}
	properties := d.table.properties(now)
	if d.overwrites {
		maps.DeleteFunc(properties, func(key, _ string) bool { return qbeast.Owns(key) })
	} else if d.index.IsStale(now.Index) {
		return nil, errStale
	}
	if err := d.index.Declare(properties); err != nil {
		return nil, err
	}
	d.declareStatsCount(properties)
	if d.rebuild != nil {
		d.noteReplacedIndex(properties)
		d.relistStats(properties)
	}

	m := txn.Metadata{ID: uuid.NewString(), Format: txn.Format{Provider: "parquet"}, CreatedTime: time.Now().UnixMilli()}
	if now.Exists() {
		m = *now.metadata
	} else {
		properties[creatorProperty] = "qbeast-ingest"
	}
	if s == now.Schema && maps.Equal(properties, m.Configuration) {
		return nil, nil
	}
	m.Configuration = properties
	if s != now.Schema {
		text, err := json.Marshal(s)
		m.SchemaString = string(text)
		return &m, err
	}
	return &m, nil
}

// tableSchema returns the table's schema with the draft's new columns. Racing writers thus keep each other's.
func (d *draft) tableSchema(now *State) (*schema.Schema, error) {
	if !now.Exists() || d.overwrites && now.Schema == d.base.Schema {
		return d.schema, nil
	}
	return now.merged(d.schema)
}

func (s *State) merged(rows *schema.Schema) (*schema.Schema, error) {
	if s.Schema.Equal(rows) {
		return s.Schema, nil
	}
	merged, err := schema.Merge(s.Schema, rows)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSchemaChanged, err)
	}
	if !reads(merged.Root, rows.Root) {
		return nil, ErrSchemaChanged
	}
	return merged, nil
}

// CheckFits fails with [ErrSchemaChanged] if the table's columns have been altered away from those of rows, which may be nil.
func (s *State) CheckFits(rows *schema.Schema) error {
	if s.Schema == nil || rows == nil {
		return nil
	}
	_, err := s.merged(rows)
	return err
}

// reads reports whether a table's column can read a file's as it is. Some readers match names only in the same case.
func reads(table, file *schema.Node) bool {
	if table.Name != file.Name || table.Type.Kind != file.Type.Kind || !table.Nullable && file.Nullable {
		return false
	}
	return !slices.ContainsFunc(table.Children, func(column *schema.Node) bool {
		if stored := file.Child(column.Name); stored != nil {
			return !reads(column, stored)
		}
		return !column.Nullable
	})
}

// properties returns a copy of a state's properties, with those that the user has asked for. It has the turn.
func (t *Table) properties(s *State) map[string]string {
	properties := map[string]string{}
	if s.Exists() {
		maps.Copy(properties, s.metadata.Configuration)
	}
	maps.Copy(properties, t.pendingProperties)
	return properties
}

// HasNewSettings reports whether the table exists and lacks index settings that the options give. Only an indexing records them.
func (t *Table) HasNewSettings() bool {
	state := t.State()
	changes, _ := state.Index.Changes(t.options.Index) // Opening the table has refused a conflict.
	return state.Exists() && (changes.Columns != nil || changes.CubeSize != 0 || changes.ColumnStats != "")
}
