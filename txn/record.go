package txn

import "slices"

// record is an [Action] as the log stores it, in a commit or a checkpoint. The values of its
// maps may be null. An action shows such a value as "", and remembers it for when it is written again.
type record struct {
	CommitInfo     *CommitInfo     `json:"commitInfo,omitempty" parquet:"-"`
	Protocol       *Protocol       `json:"protocol,omitempty" parquet:"protocol,optional"`
	Metadata       *metadataRecord `json:"metaData,omitempty" parquet:"metaData,optional"`
	Txn            *AppTxn         `json:"txn,omitempty" parquet:"txn,optional"`
	Add            *addRecord      `json:"add,omitempty" parquet:"add,optional"`
	Remove         *removeRecord   `json:"remove,omitempty" parquet:"remove,optional"`
	DomainMetadata *DomainMetadata `json:"domainMetadata,omitempty" parquet:"domainMetadata,optional"`
}

type addRecord struct {
	Path             string      `json:"path" parquet:"path"`
	PartitionValues  nullableMap `json:"partitionValues" parquet:"partitionValues"`
	Size             int64       `json:"size" parquet:"size"`
	ModificationTime int64       `json:"modificationTime" parquet:"modificationTime"`
	DataChange       bool        `json:"dataChange" parquet:"dataChange"`
	Stats            string      `json:"stats,omitempty" parquet:"stats,optional"`
	Tags             nullableMap `json:"tags,omitempty" parquet:"tags,optional"`

	DeletionVector *DeletionVector `json:"deletionVector,omitempty" parquet:"deletionVector,optional"`
}

type removeRecord struct {
	Path                 string      `json:"path" parquet:"path"`
	DeletionTimestamp    int64       `json:"deletionTimestamp" parquet:"deletionTimestamp"`
	DataChange           bool        `json:"dataChange" parquet:"dataChange"`
	ExtendedFileMetadata bool        `json:"extendedFileMetadata" parquet:"extendedFileMetadata"`
	PartitionValues      nullableMap `json:"partitionValues" parquet:"partitionValues"`
	Size                 int64       `json:"size" parquet:"size"`

	DeletionVector *DeletionVector `json:"deletionVector,omitempty" parquet:"deletionVector,optional"`
}

type metadataRecord struct {
	ID               string       `json:"id" parquet:"id"`
	Name             string       `json:"name,omitempty" parquet:"name,optional"`
	Description      string       `json:"description,omitempty" parquet:"description,optional"`
	Format           formatRecord `json:"format" parquet:"format"`
	SchemaString     string       `json:"schemaString" parquet:"schemaString"`
	PartitionColumns []string     `json:"partitionColumns" parquet:"partitionColumns,list"`
	Configuration    nullableMap  `json:"configuration" parquet:"configuration"`
	CreatedTime      int64        `json:"createdTime,omitempty" parquet:"createdTime,optional"`
}

type formatRecord struct {
	Provider string      `json:"provider" parquet:"provider"`
	Options  nullableMap `json:"options" parquet:"options"`
}

func (a Action) record() record {
	r := record{CommitInfo: a.CommitInfo, Protocol: a.Protocol, Txn: a.Txn, DomainMetadata: a.DomainMetadata}
	if f := a.Add; f != nil {
		r.Add = &addRecord{f.Path, nullIfEmpty(f.PartitionValues), f.Size, f.ModificationTime, f.DataChange, f.Stats, nil, f.DeletionVector}
		if len(f.Tags) > 0 {
			r.Add.Tags = f.nulls.restore("tags", f.Tags)
		}
	}
	if f := a.Remove; f != nil {
		r.Remove = &removeRecord{f.Path, f.DeletionTimestamp, f.DataChange, f.ExtendedFileMetadata, nullIfEmpty(f.PartitionValues), f.Size, f.DeletionVector}
	}
	if m := a.Metadata; m != nil {
		r.Metadata = &metadataRecord{
			m.ID, m.Name, m.Description,
			formatRecord{m.Format.Provider, m.nulls.restore("options", m.Format.Options)},
			m.SchemaString, m.PartitionColumns, m.nulls.restore("configuration", m.Configuration), m.CreatedTime,
		}
	}
	return r
}

func (r record) action() Action {
	a := Action{CommitInfo: r.CommitInfo, Protocol: r.Protocol, Txn: r.Txn, DomainMetadata: r.DomainMetadata}
	if f := r.Add; f != nil {
		a.Add = &Add{Path: f.Path, Size: f.Size, ModificationTime: f.ModificationTime, DataChange: f.DataChange, Stats: f.Stats, DeletionVector: f.DeletionVector}
		a.Add.PartitionValues = a.Add.nulls.take("partitionValues", f.PartitionValues)
		a.Add.Tags = a.Add.nulls.take("tags", f.Tags)
	}
	if f := r.Remove; f != nil {
		a.Remove = &Remove{Path: f.Path, DeletionTimestamp: f.DeletionTimestamp, DataChange: f.DataChange, ExtendedFileMetadata: f.ExtendedFileMetadata, Size: f.Size, DeletionVector: f.DeletionVector}
		a.Remove.PartitionValues = a.Remove.nulls.take("partitionValues", f.PartitionValues)
	}
	if m := r.Metadata; m != nil {
		a.Metadata = &Metadata{
			ID: m.ID, Name: m.Name, Description: m.Description, Format: Format{Provider: m.Format.Provider},
			SchemaString: m.SchemaString, PartitionColumns: m.PartitionColumns, CreatedTime: m.CreatedTime,
		}
		a.Metadata.Format.Options = a.Metadata.nulls.take("options", m.Format.Options)
		a.Metadata.Configuration = a.Metadata.nulls.take("configuration", m.Configuration)
	}
	return a
}

type nullableMap = map[string]*string

// nullIfEmpty is for partition values, in which an empty string means null. Not every reader knows that.
func nullIfEmpty(values StringMap) nullableMap {
	stored := make(nullableMap, len(values))
	for key, value := range values {
		stored[key] = nil
		if value != "" {
			stored[key] = &value
		}
	}
	return stored
}

// nullEntries are the entries of an action's maps that were read as null.
type nullEntries []mapEntry

type mapEntry struct{ field, key string }

// take returns the map of the named field with "" for null, and remembers where.
func (n *nullEntries) take(field string, stored nullableMap) StringMap {
	if stored == nil {
		return nil
	}
	m := make(StringMap, len(stored))
	for key, value := range stored {
		if value == nil {
			m[key], *n = "", append(*n, mapEntry{field, key})
		} else {
			m[key] = *value
		}
	}
	return m
}

// restore undoes take for the entries that have not been given a value since.
// The result is never nil, because delta-rs cannot read a null map.
func (n nullEntries) restore(field string, m StringMap) nullableMap {
	stored := make(nullableMap, len(m))
	for key, value := range m {
		stored[key] = &value
		if value == "" && slices.Contains(n, mapEntry{field, key}) {
			stored[key] = nil
		}
	}
	return stored
}
