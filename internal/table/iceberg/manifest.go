package iceberg

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
)

// status says what the snapshot that wrote a manifest did to one of its files.
type status int32

const (
	existing status = iota
	added
	deleted
)

type entry struct {
	Status             status   `avro:"status"`
	SnapshotID         *int64   `avro:"snapshot_id"`
	SequenceNumber     *int64   `avro:"sequence_number"`
	FileSequenceNumber *int64   `avro:"file_sequence_number"`
	File               DataFile `avro:"data_file"`
}

// briefEntry can be read from a manifest of any layout.
type briefEntry struct {
	Status status `avro:"status"`
	File   struct {
		Path       string  `avro:"file_path"`
		Records    int64   `avro:"record_count"`
		Size       int64   `avro:"file_size_in_bytes"`
		Referenced *string `avro:"referenced_data_file"`
	} `avro:"data_file"`
}

// manifest is a row of a manifest list.
type manifest struct {
	Path              string         `avro:"manifest_path"`
	Length            int64          `avro:"manifest_length"`
	SpecID            int32          `avro:"partition_spec_id"`
	Content           Content        `avro:"content"`
	SequenceNumber    int64          `avro:"sequence_number"`
	MinSequenceNumber int64          `avro:"min_sequence_number"`
	SnapshotID        int64          `avro:"added_snapshot_id"`
	AddedFiles        int32          `avro:"added_files_count"`
	ExistingFiles     int32          `avro:"existing_files_count"`
	DeletedFiles      int32          `avro:"deleted_files_count"`
	AddedRows         int64          `avro:"added_rows_count"`
	ExistingRows      int64          `avro:"existing_rows_count"`
	DeletedRows       int64          `avro:"deleted_rows_count"`
	Partitions        []fieldSummary `avro:"partitions"`
	KeyMetadata       *[]byte        `avro:"key_metadata"`
}

func (m *manifest) liveFiles() int32 { return m.AddedFiles + m.ExistingFiles }

// fieldSummary bounds a partition column in all the files of a manifest.
type fieldSummary struct {
	ContainsNull bool    `avro:"contains_null"`
	ContainsNaN  *bool   `avro:"contains_nan"`
	Lower        *[]byte `avro:"lower_bound"`
	Upper        *[]byte `avro:"upper_bound"`
}

// The Avro schemas have the field IDs of Iceberg's specification, by which readers resolve them.

func required(id int32, name, avroType string) string {
	return fmt.Sprintf(`{"name":%q,"type":%s,"field-id":%d}`, name, avroType, id)
}

func optional(id int32, name, avroType string) string {
	return fmt.Sprintf(`{"name":%q,"type":["null",%s],"default":null,"field-id":%d}`, name, avroType, id)
}

func record(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func listOf(id int32, items string) string {
	return fmt.Sprintf(`{"type":"array","items":%s,"element-id":%d}`, items, id)
}

func mapOf(keyID int32, values string) string {
	pair := record(fmt.Sprintf("k%d_v%d", keyID, keyID+1), required(keyID, "key", avroInt), required(keyID+1, "value", values))
	return fmt.Sprintf(`{"type":"array","logicalType":"map","items":%s}`, pair)
}

const avroBoolean, avroInt, avroLong, avroString, avroBytes = `"boolean"`, `"int"`, `"long"`, `"string"`, `"bytes"`

var listSchema = sync.OnceValue(func() *avro.Schema {
	summary := record("r508", required(509, "contains_null", avroBoolean), optional(518, "contains_nan", avroBoolean),
		optional(510, "lower_bound", avroBytes), optional(511, "upper_bound", avroBytes))
	return avro.MustParse(record("manifest_file",
		required(500, "manifest_path", avroString), required(501, "manifest_length", avroLong), required(502, "partition_spec_id", avroInt),
		required(517, "content", avroInt), required(515, "sequence_number", avroLong), required(516, "min_sequence_number", avroLong),
		required(503, "added_snapshot_id", avroLong),
		required(504, "added_files_count", avroInt), required(505, "existing_files_count", avroInt), required(506, "deleted_files_count", avroInt),
		required(512, "added_rows_count", avroLong), required(513, "existing_rows_count", avroLong), required(514, "deleted_rows_count", avroLong),
		optional(507, "partitions", listOf(508, summary)), optional(519, "key_metadata", avroBytes)))
})

func entrySchema(partitionFields []string) string {
	file := record("r2",
		required(134, "content", avroInt), required(100, "file_path", avroString), required(101, "file_format", avroString),
		required(102, "partition", record("r102", partitionFields...)), required(103, "record_count", avroLong), required(104, "file_size_in_bytes", avroLong),
		optional(108, "column_sizes", mapOf(117, avroLong)), optional(109, "value_counts", mapOf(119, avroLong)),
		optional(110, "null_value_counts", mapOf(121, avroLong)), optional(137, "nan_value_counts", mapOf(138, avroLong)),
		optional(125, "lower_bounds", mapOf(126, avroBytes)), optional(128, "upper_bounds", mapOf(129, avroBytes)),
		optional(131, "key_metadata", avroBytes), optional(132, "split_offsets", listOf(133, avroLong)), optional(135, "equality_ids", listOf(136, avroInt)),
		optional(140, "sort_order_id", avroInt), optional(143, "referenced_data_file", avroString))
	return record("manifest_entry", required(0, "status", avroInt), optional(1, "snapshot_id", avroLong),
		optional(3, "sequence_number", avroLong), optional(4, "file_sequence_number", avroLong), required(2, "data_file", file))
}

// entryFormat is that of a layout's manifests.
type entryFormat struct {
	// plain lacks the logical types of stated, so that a partition value stays a [datum].
	plain  *avro.Schema
	stated string
	header map[string][]byte
}

func newEntryFormat(l *Layout) (f entryFormat, err error) {
	var plain, stated []string
	for i, field := range l.spec.Fields {
		physical, logical := avroType(field, l.partitions[i].Type)
		plain = append(plain, optional(field.ID, avroName(field), physical))
		if logical != "" {
			physical = strings.TrimSuffix(physical, "}") + "," + logical + "}"
		}
		stated = append(stated, optional(field.ID, avroName(field), physical))
	}
	columns, _ := json.Marshal(l.schema) // Strings and numbers always encode.
	spec, _ := json.Marshal(l.spec.Fields)
	f.header = map[string][]byte{
		"schema": columns, "schema-id": []byte(strconv.Itoa(l.schema.ID)), "format-version": []byte("2"),
		"partition-spec": spec, "partition-spec-id": []byte(strconv.Itoa(l.spec.ID)),
	}
	f.stated = entrySchema(stated)
	f.plain, err = avro.Parse(entrySchema(plain))
	return f, err
}

func avroType(f PartitionField, t schema.Type) (physical, logical string) {
	switch t.Kind {
	case schema.Byte, schema.Short, schema.Integer:
		return avroInt, ""
	case schema.Binary:
		return avroBytes, ""
	case schema.Date:
		return `{"type":"int"}`, `"logicalType":"date"`
	case schema.Timestamp, schema.TimestampNTZ:
		return `{"type":"long"}`, fmt.Sprintf(`"logicalType":"timestamp-micros","adjust-to-utc":%t`, t.Kind == schema.Timestamp)
	case schema.Decimal:
		return fmt.Sprintf(`{"type":"fixed","name":"decimal_%d","size":%d}`, f.ID, datafile.DecimalSize(t.Precision)),
			fmt.Sprintf(`"logicalType":"decimal","precision":%d,"scale":%d`, t.Precision, t.Scale)
	default:
		return strconv.Quote(t.Kind.String()), ""
	}
}

var validAvroName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func avroName(f PartitionField) string {
	if validAvroName.MatchString(f.Name) {
		return f.Name
	}
	return fmt.Sprint("field_", f.ID)
}

// deflate is the one codec that every reader has. It reuses its compressors, each of which takes a megabyte.
type deflate struct{ ocf.Codec }

var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed) // The level is valid.
	return w
}}

func (deflate) Compress(block []byte) ([]byte, error) {
	var out bytes.Buffer
	w, _ := compressors.Get().(*flate.Writer)
	defer compressors.Put(w)
	w.Reset(&out)
	_, err := w.Write(block)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

func encodeAvro[T any](s *avro.Schema, rows []*T, options ...ocf.WriterOpt) ([]byte, error) {
	var out bytes.Buffer
	w, err := ocf.NewWriter(&out, s, append(options, ocf.WithCodec(deflate{ocf.DeflateCodec(flate.BestSpeed)}))...)
	if err != nil {
		return nil, err
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		err = w.Encode(rows[i])
	}
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

func decodeAvro[T any](data []byte, options ...ocf.ReaderOpt) (rows []*T, _ error) {
	r, err := ocf.NewReader(bytes.NewReader(data), append(options, ocf.WithDecodeOpts(avro.SkipUnknown()))...)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for {
		row := new(T)
		if err := r.Decode(row); errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
}
