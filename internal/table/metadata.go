package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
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

// Extend returns the effect of adding the draft's columns and revisions to those of now. Racing writers thus keep each other's.
func (d *Draft) Extend(now *Snapshot) (Effect, error) {
	if !d.suits(now) || now.Exists() && !slices.EqualFunc(d.partitions.Names, now.PartitionColumns, strings.EqualFold) {
		return Effect{}, ErrStale
	}
	s, err := now.merged(d.Schema)
	if err != nil {
		return Effect{}, err
	}
	if d.Index.IsStale(now.Index) {
		return Effect{}, ErrStale
	}
	return d.declare(s, now.Properties())
}

// Supersede returns the effect of putting the draft's schema and index in place of those of now.
// If another writer has changed the schema since the draft's base, its columns are kept.
func (d *Draft) Supersede(now *Snapshot) (effect Effect, err error) {
	if !d.suits(now) {
		return Effect{}, ErrStale
	}
	s := d.Schema
	if now.Schema != d.Base.Schema {
		s, err = now.merged(s)
	}
	if err != nil {
		return Effect{}, err
	}
	properties := now.Properties()
	maps.DeleteFunc(properties, func(key, _ string) bool { return qbeast.Owns(key) })
	return d.declare(s, properties)
}

// suits reports whether what another writer has done since the draft's base leaves its files valid.
func (d *Draft) suits(now *Snapshot) bool {
	return d.suitsMapping(now) && slices.Equal(now.constraints, d.Base.constraints)
}

func (d *Draft) declare(s *schema.Schema, properties map[string]string) (Effect, error) {
	err := d.Index.Declare(properties)
	d.declareStatsCount(properties)
	return Effect{Schema: s, Properties: properties, PartitionColumns: d.partitions.Names}, err
}

// metadataAfter returns nil if the metadata can stay, since a needless change can make an append by qbeast-spark fail.
func (s *Snapshot) metadataAfter(effect Effect) (*txn.Metadata, error) {
	m := txn.Metadata{ID: uuid.NewString(), Format: txn.Format{Provider: "parquet"}, CreatedTime: time.Now().UnixMilli()}
	if s.Exists() {
		m = *s.metadata
	} else {
		effect.Properties[creatorProperty] = "qbeast-ingest"
	}
	declareGuard(effect.Properties)
	if effect.Schema != s.Schema {
		s.Mapping.Declare(effect.Properties, effect.Schema)
	}
	if effect.PartitionColumns != nil && (effect.Schema != s.Schema || !slices.EqualFunc(effect.PartitionColumns, m.PartitionColumns, strings.EqualFold)) {
		m.PartitionColumns = effect.PartitionColumns
	} else if effect.Schema == s.Schema && maps.Equal(effect.Properties, m.Configuration) {
		return nil, nil
	}
	m.Configuration = effect.Properties
	if effect.Schema == s.Schema {
		return &m, nil
	}
	text, err := json.Marshal(effect.Schema)
	m.SchemaString = string(text)
	return &m, err
}

func (s *Snapshot) merged(rows *schema.Schema) (*schema.Schema, error) {
	if !s.Exists() {
		return rows, nil
	}
	if s.Schema.Equal(rows) {
		return s.Schema, nil
	}
	merged, err := schema.Merge(s.Schema, rows)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSchemaChanged, err)
	}
	if !reads(merged.Root, rows.Root) || !s.Mapping.Fits(s.Schema, rows) {
		return nil, ErrSchemaChanged
	}
	return merged, nil
}

// HasColumnsOf reports whether rows of that schema would add no column.
func (s *Snapshot) HasColumnsOf(rows *schema.Schema) bool {
	merged, _ := s.merged(rows)
	return s.Exists() && merged == s.Schema
}

// CheckFits fails with [ErrSchemaChanged] if the table's columns have been altered away from those of rows, which may be nil.
func (s *Snapshot) CheckFits(rows *schema.Schema) error {
	if rows == nil {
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
