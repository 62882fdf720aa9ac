package iceberg

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/partition"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Content tells files of rows from files of position deletes, and the manifests of each.
type Content int32

// The contents.
const (
	Rows Content = iota
	Deletes
)

// DataFile is what a manifest says of a file of rows, or of position deletes.
type DataFile struct {
	Content   Content          `avro:"content"`
	Path      string           `avro:"file_path"`
	Format    string           `avro:"file_format"`
	Partition map[string]datum `avro:"partition"`
	Records   int64            `avro:"record_count"`
	Size      int64            `avro:"file_size_in_bytes"`
	Metrics   `avro:",inline"`
	// Referenced is the data file of position deletes.
	Referenced *string `avro:"referenced_data_file"`

	Unused `avro:",inline"`
}

// DataPath is that of the file, or of the data file that its position deletes belong to.
func (f DataFile) DataPath() string { return dataPath(f.Path, f.Referenced) }

// Metrics are a file's statistics, by field ID.
type Metrics struct {
	Values []keyed[int64]  `avro:"value_counts"`
	Nulls  []keyed[int64]  `avro:"null_value_counts"`
	Lower  []keyed[[]byte] `avro:"lower_bounds"`
	Upper  []keyed[[]byte] `avro:"upper_bounds"`
}

// Contradict reports whether the two state different things of a column.
func (m Metrics) Contradict(other Metrics) bool {
	isSame := func(a, b int64) bool { return a == b }
	return differ(m.Values, other.Values, isSame) || differ(m.Nulls, other.Nulls, isSame) ||
		differ(m.Lower, other.Lower, bytes.Equal) || differ(m.Upper, other.Upper, bytes.Equal)
}

func differ[V any](these, those []keyed[V], equal func(a, b V) bool) bool {
	return slices.ContainsFunc(these, func(a keyed[V]) bool {
		return slices.ContainsFunc(those, func(b keyed[V]) bool { return a.Key == b.Key && !equal(a.Value, b.Value) })
	})
}

// Unused are always null. Some readers look for them by name.
type Unused struct {
	ColumnSizes  []keyed[int64] `avro:"column_sizes"`
	NaNs         []keyed[int64] `avro:"nan_value_counts"`
	KeyMetadata  *[]byte        `avro:"key_metadata"`
	SplitOffsets *[]int64       `avro:"split_offsets"`
	EqualityIDs  *[]int32       `avro:"equality_ids"`
	SortOrderID  *int32         `avro:"sort_order_id"`
}

type keyed[V any] struct {
	Key   int32 `avro:"key"`
	Value V     `avro:"value"`
}

// cutLength is where writers cut a string's bound. Delta lets them state the bare prefix as a maximum.
const cutLength = 32

// Describe returns the entry of a Delta file that is at path. Records is -1 if the log does not count its rows.
func (l *Layout) Describe(path string, add *txn.Add) (f DataFile, _ error) {
	f = DataFile{Path: path, Format: "PARQUET", Partition: map[string]datum{}, Records: -1, Size: add.Size}
	for i, n := range l.partitions {
		value, err := partition.Values(add.PartitionValues).Column(n)
		if err != nil {
			return f, err
		}
		f.Partition[avroName(l.spec.Fields[i])] = nil
		if value != nil {
			f.Partition[avroName(l.spec.Fields[i])] = datumOf(value)
		}
	}
	var stated struct {
		stats.Delta
		TightBounds *bool
	}
	if json.Unmarshal([]byte(add.Stats), &stated) == nil && stated.NumRecords != nil {
		f.Records = *stated.NumRecords
		// Tight bounds leave out hidden rows, which a later version may show again.
		if isTight := stated.TightBounds == nil || *stated.TightBounds; add.DeletionVector == nil || !isTight {
			f.Metrics = l.metrics(stated.Delta)
		}
	}
	return f, nil
}

func (l *Layout) metrics(d stats.Delta) (m Metrics) {
	for n, stated := range stats.Stated(l.Columns.Root, d.NullCount) {
		if nulls, err := strconv.ParseInt(string(stated), 10, 64); err == nil && !n.Type.IsNested() {
			m.Values, m.Nulls = append(m.Values, keyed[int64]{n.ID(), *d.NumRecords}), append(m.Nulls, keyed[int64]{n.ID(), nulls})
		}
	}
	highs := maps.Collect(stats.Stated(l.Columns.Root, d.MaxValues))
	for n, stated := range stats.Stated(l.Columns.Root, d.MinValues) {
		if low, high := bound(n.Type, stats.Minimum, stated), bound(n.Type, stats.Maximum, highs[n]); low != nil && high != nil {
			m.Lower, m.Upper = append(m.Lower, keyed[[]byte]{n.ID(), low}), append(m.Upper, keyed[[]byte]{n.ID(), high})
		}
	}
	return m
}

// bound returns nil for one that is missing, or that Iceberg cannot hold.
func bound(t schema.Type, side stats.Side, stated json.RawMessage) []byte {
	key, ok := stats.ParseBound(t, side, stated)
	if !ok || !stats.IsBounded(t) {
		return nil
	}
	c := key.Column(t)
	switch {
	case c == nil, t.IsFloating() && math.IsNaN(c.Float(0)):
		return nil
	case t.Kind == schema.Decimal && c.Unscaled(0).BitLen() >= 8*len(datumOf(c).([]byte)): // It was rounded up, as a float.
		return nil
	case t.IsFloating() && c.Float(0) == 0: // Delta has one zero, and Iceberg two.
		c.Words[0] = column.FloatWord(math.Copysign(0, float64(side)))
	case t.Kind == schema.String && side == stats.Maximum && len(key.Bytes) >= cutLength:
		return utf8.AppendRune(key.Bytes, utf8.MaxRune)
	}
	return append([]byte{}, serialize(t.Kind, datumOf(c))...)
}
