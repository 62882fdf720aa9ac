// Package iceberg reads and writes the metadata of an Iceberg table of format version 2,
// whose data files are those of a Delta table. Package catalog has the places that name such a table.
package iceberg

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
)

const (
	// MainBranch is the one that readers see.
	MainBranch = "main"
	// VersionKey is the entry of a snapshot's summary that holds its Delta version.
	VersionKey = "delta-version"
	// previousFiles is how many metadata files are kept before the current one.
	previousFiles = 10
)

// Operation says what a snapshot did to its parent's rows.
type Operation string

// The operations.
const (
	Append    Operation = "append"
	Replace   Operation = "replace"
	Overwrite Operation = "overwrite"
	Delete    Operation = "delete"
)

// Metadata is the content of a metadata file. One that a [Catalog] has seen must not change.
type Metadata struct {
	FormatVersion      int               `json:"format-version"`
	UUID               string            `json:"table-uuid"`
	Location           string            `json:"location"`
	LastSequenceNumber int64             `json:"last-sequence-number"`
	LastUpdatedMillis  int64             `json:"last-updated-ms"`
	LastColumnID       int32             `json:"last-column-id"`
	Schemas            []Schema          `json:"schemas"`
	CurrentSchemaID    int               `json:"current-schema-id"`
	Specs              []Spec            `json:"partition-specs"`
	DefaultSpecID      int               `json:"default-spec-id"`
	LastPartitionID    int32             `json:"last-partition-id"`
	SortOrders         json.RawMessage   `json:"sort-orders"`
	DefaultSortOrderID int               `json:"default-sort-order-id"`
	Properties         map[string]string `json:"properties"`
	CurrentSnapshotID  int64             `json:"current-snapshot-id,omitempty"`
	Refs               map[string]Ref    `json:"refs,omitempty"`
	Snapshots          []Snapshot        `json:"snapshots,omitempty"`
	SnapshotLog        []SnapshotLogItem `json:"snapshot-log,omitempty"`
	MetadataLog        []MetadataLogItem `json:"metadata-log,omitempty"`
}

// Snapshot is the table's files at one Delta version.
type Snapshot struct {
	ID              int64             `json:"snapshot-id"`
	ParentID        int64             `json:"parent-snapshot-id,omitempty"`
	SequenceNumber  int64             `json:"sequence-number"`
	TimestampMillis int64             `json:"timestamp-ms"`
	ManifestList    string            `json:"manifest-list"`
	Summary         map[string]string `json:"summary"`
	SchemaID        int               `json:"schema-id"`
}

// Version returns the snapshot's Delta version, or -1 if another writer made it.
func (s Snapshot) Version() int64 {
	if version, err := strconv.ParseInt(s.Summary[VersionKey], 10, 64); err == nil {
		return version
	}
	return -1
}

// Operation is that of the summary.
func (s Snapshot) Operation() Operation { return Operation(s.Summary["operation"]) }

// Ref is a branch or a tag.
type Ref struct {
	SnapshotID int64  `json:"snapshot-id"`
	Type       string `json:"type"`
}

// SnapshotLogItem says when a snapshot became the current one.
type SnapshotLogItem struct {
	SnapshotID      int64 `json:"snapshot-id"`
	TimestampMillis int64 `json:"timestamp-ms"`
}

// MetadataLogItem is an earlier metadata file.
type MetadataLogItem struct {
	File            string `json:"metadata-file"`
	TimestampMillis int64  `json:"timestamp-ms"`
}

// New returns the metadata of a table without columns.
func New(location string) *Metadata {
	return &Metadata{
		FormatVersion: 2, UUID: uuid.NewString(), Location: location, LastUpdatedMillis: time.Now().UnixMilli(),
		Specs: []Spec{{Fields: []PartitionField{}}}, LastPartitionID: firstPartitionID - 1, SortOrders: json.RawMessage(`[{"order-id":0,"fields":[]}]`),
		Properties: map[string]string{
			"gc.enabled": "false", // The data files are the Delta table's, so an Iceberg engine must delete none.
			"write.metadata.delete-after-commit.enabled": "true", "write.metadata.previous-versions-max": strconv.Itoa(previousFiles),
		},
	}
}

// Next returns a copy of the table's metadata, to be changed and committed in its place.
func (t *Table) Next() *Metadata {
	m := *t.Metadata
	m.Schemas, m.Specs, m.Properties = slices.Clone(m.Schemas), slices.Clone(m.Specs), maps.Clone(m.Properties)
	m.Snapshots, m.SnapshotLog = slices.Clone(m.Snapshots), slices.Clone(m.SnapshotLog)
	slices.SortFunc(m.Snapshots, func(a, b Snapshot) int { return int(a.SequenceNumber - b.SequenceNumber) })
	m.MetadataLog = append(slices.Clone(m.MetadataLog[max(len(m.MetadataLog)+1-previousFiles, 0):]), MetadataLogItem{t.File, m.LastUpdatedMillis})
	m.LastUpdatedMillis = max(m.LastUpdatedMillis+1, time.Now().UnixMilli())
	return &m
}

// Snapshot returns the one with that ID, or nil.
func (m *Metadata) Snapshot(id int64) *Snapshot {
	if i := slices.IndexFunc(m.Snapshots, func(s Snapshot) bool { return s.ID == id }); i >= 0 {
		return &m.Snapshots[i]
	}
	return nil
}

// Current returns the snapshot that readers see, or nil.
func (m *Metadata) Current() *Snapshot { return m.Snapshot(m.CurrentSnapshotID) }

// Version returns the Delta version of the current snapshot, or -1.
func (m *Metadata) Version() int64 {
	if s := m.Current(); s != nil {
		return s.Version()
	}
	return -1
}

// Add makes a snapshot the current one.
func (m *Metadata) Add(s Snapshot) {
	m.Snapshots, m.SnapshotLog = append(m.Snapshots, s), append(m.SnapshotLog, SnapshotLogItem{s.ID, s.TimestampMillis})
	m.CurrentSnapshotID, m.Refs = s.ID, map[string]Ref{MainBranch: {s.ID, "branch"}}
	m.LastSequenceNumber, m.LastUpdatedMillis = s.SequenceNumber, max(m.LastUpdatedMillis, s.TimestampMillis)
}

// Expire drops so many of the oldest snapshots, and the schemas that only they had.
func (m *Metadata) Expire(count int) {
	m.Snapshots = m.Snapshots[count:]
	m.SnapshotLog = slices.DeleteFunc(m.SnapshotLog, func(item SnapshotLogItem) bool { return m.Snapshot(item.SnapshotID) == nil })
	m.Schemas = slices.DeleteFunc(m.Schemas, func(schema Schema) bool {
		return !slices.ContainsFunc(m.Snapshots, func(s Snapshot) bool { return s.SchemaID == schema.ID })
	})
}
