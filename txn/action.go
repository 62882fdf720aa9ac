package txn

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
)

// Action is one line of a commit, or one row of a checkpoint. Exactly one field is set.
type Action struct {
	CommitInfo     *CommitInfo     `json:"commitInfo,omitempty" parquet:"-"`
	Protocol       *Protocol       `json:"protocol,omitempty" parquet:"protocol,optional"`
	Metadata       *Metadata       `json:"metaData,omitempty" parquet:"metaData,optional"`
	Txn            *AppTxn         `json:"txn,omitempty" parquet:"txn,optional"`
	Add            *Add            `json:"add,omitempty" parquet:"add,optional"`
	Remove         *Remove         `json:"remove,omitempty" parquet:"remove,optional"`
	DomainMetadata *DomainMetadata `json:"domainMetadata,omitempty" parquet:"domainMetadata,optional"`
}

// Add puts a data file in the table.
type Add struct {
	// Path is a URI, usually relative to the table.
	Path             string    `json:"path" parquet:"path"`
	PartitionValues  StringMap `json:"partitionValues" parquet:"partitionValues"`
	Size             int64     `json:"size" parquet:"size"`
	ModificationTime int64     `json:"modificationTime" parquet:"modificationTime"`
	DataChange       bool      `json:"dataChange" parquet:"dataChange"`
	Stats            string    `json:"stats,omitempty" parquet:"stats,optional"`
	Tags             StringMap `json:"tags,omitempty" parquet:"tags,optional"`
	// DeletionVector, if set, names the rows of the file that are not in the table.
	DeletionVector *DeletionVector `json:"deletionVector,omitempty" parquet:"deletionVector,optional"`

	nulls nullEntries
}

// Remove takes a data file out of the table.
type Remove struct {
	Path                 string    `json:"path" parquet:"path"`
	DeletionTimestamp    int64     `json:"deletionTimestamp" parquet:"deletionTimestamp"`
	DataChange           bool      `json:"dataChange" parquet:"dataChange"`
	ExtendedFileMetadata bool      `json:"extendedFileMetadata" parquet:"extendedFileMetadata"`
	PartitionValues      StringMap `json:"partitionValues" parquet:"partitionValues"`
	Size                 int64     `json:"size" parquet:"size"`
	// DeletionVector is the one that the file was added with.
	DeletionVector *DeletionVector `json:"deletionVector,omitempty" parquet:"deletionVector,optional"`

	nulls nullEntries
}

// DeletionVector says where the numbers of a data file's deleted rows are kept. To change
// a file's vector, a [Transaction] replaces the file and adds it again with the new one.
type DeletionVector struct {
	// StorageType is "u" for a file named by a UUID, "p" for one named by an absolute path, and "i" for inline.
	StorageType    string `json:"storageType" parquet:"storageType"`
	PathOrInlineDV string `json:"pathOrInlineDv" parquet:"pathOrInlineDv"`
	Offset         *int32 `json:"offset,omitempty" parquet:"offset,optional"`
	SizeInBytes    int32  `json:"sizeInBytes" parquet:"sizeInBytes"`
	// Cardinality is the number of deleted rows.
	Cardinality int64 `json:"cardinality" parquet:"cardinality"`
}

// ID tells the vector from any other of the same data file. It is "" for nil.
func (v *DeletionVector) ID() string {
	switch {
	case v == nil:
		return ""
	case v.Offset == nil:
		return v.StorageType + v.PathOrInlineDV
	default:
		return fmt.Sprintf("%s%s@%d", v.StorageType, v.PathOrInlineDV, *v.Offset)
	}
}

// logicalFile is what an add or a remove refers to: a data file less the rows of one deletion vector.
type logicalFile struct{ path, vectorID string }

func (a *Add) logicalFile() logicalFile {
	return logicalFile{DecodePath(a.Path), a.DeletionVector.ID()}
}

func (r *Remove) logicalFile() logicalFile {
	return logicalFile{DecodePath(r.Path), r.DeletionVector.ID()}
}

// AppTxn records how far an application has got.
type AppTxn struct {
	AppID       string `json:"appId" parquet:"appId"`
	Version     int64  `json:"version" parquet:"version"`
	LastUpdated int64  `json:"lastUpdated,omitempty" parquet:"lastUpdated,optional"`
}

// Metadata is the table's schema and properties. A new one replaces the old whole.
type Metadata struct {
	ID               string    `json:"id" parquet:"id"`
	Name             string    `json:"name,omitempty" parquet:"name,optional"`
	Description      string    `json:"description,omitempty" parquet:"description,optional"`
	Format           Format    `json:"format" parquet:"format"`
	SchemaString     string    `json:"schemaString" parquet:"schemaString"`
	PartitionColumns []string  `json:"partitionColumns" parquet:"partitionColumns,list"`
	Configuration    StringMap `json:"configuration" parquet:"configuration"`
	CreatedTime      int64     `json:"createdTime,omitempty" parquet:"createdTime,optional"`

	nulls nullEntries
}

// Format is the format of the data files.
type Format struct {
	Provider string    `json:"provider" parquet:"provider"`
	Options  StringMap `json:"options" parquet:"options"`
}

// Protocol is what readers and writers of the table must support.
type Protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion" parquet:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion" parquet:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitempty" parquet:"readerFeatures,list,optional"`
	WriterFeatures   []string `json:"writerFeatures,omitempty" parquet:"writerFeatures,list,optional"`
}

// DomainMetadata is another writer's state, which checkpoints carry along.
type DomainMetadata struct {
	Domain        string `json:"domain" parquet:"domain"`
	Configuration string `json:"configuration" parquet:"configuration"`
	Removed       bool   `json:"removed" parquet:"removed"`
}

// CommitInfo describes a commit.
type CommitInfo struct {
	// TxnID is random. By it a writer knows its own commit. It comes first, so that the start of a commit's text tells it from any other.
	TxnID string `json:"txnId"`

	InCommitTimestamp   int64     `json:"inCommitTimestamp,omitempty"`
	Timestamp           int64     `json:"timestamp"`
	Operation           string    `json:"operation"`
	OperationParameters StringMap `json:"operationParameters"`
	ReadVersion         *int64    `json:"readVersion,omitempty"`
	IsolationLevel      string    `json:"isolationLevel"`
	IsBlindAppend       bool      `json:"isBlindAppend"`
	OperationMetrics    StringMap `json:"operationMetrics"`
	Tags                StringMap `json:"tags,omitempty"`
	EngineInfo          string    `json:"engineInfo"`
}

// UnmarshalJSON reads what it can: the protocol lets a writer put any JSON here.
func (c *CommitInfo) UnmarshalJSON(text []byte) error {
	type plain CommitInfo
	_ = json.Unmarshal(text, (*plain)(c))
	return nil
}

// StringMap is a map that is written as {} when nil, because delta-rs cannot read a null one.
type StringMap map[string]string

// MarshalJSON implements [json.Marshaler].
func (m StringMap) MarshalJSON() ([]byte, error) {
	if m == nil {
		return []byte("{}"), nil
	}
	return json.Marshal(map[string]string(m))
}

// DecodePath returns the file that the path of an action names.
func DecodePath(path string) string {
	if decoded, err := url.PathUnescape(path); err == nil {
		return decoded
	}
	return path
}

func encodeActions(actions []Action) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	for _, action := range actions {
		if err := encoder.Encode(action.record()); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

func decodeActions(commit []byte) (actions []Action, err error) {
	err = decodeLines(commit, func(r record) { actions = append(actions, r.action()) })
	return actions, err
}

func decodeLines[R record | checkpointRecord](text []byte, use func(R)) error {
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var r R
		if err := decoder.Decode(&r); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		use(r)
	}
}

// commit is one version of the log.
type commit struct {
	actions []Action
	// head is the start of its text, which holds its writer's random ID or its time.
	head string
}

func newCommit(actions []Action, text []byte) commit {
	return commit{actions, string(text[:min(len(text), 64)])}
}

func (c commit) info() *CommitInfo {
	for _, action := range c.actions {
		if action.CommitInfo != nil {
			return action.CommitInfo
		}
	}
	return &CommitInfo{}
}
