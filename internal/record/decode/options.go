package decode

import (
	"cmp"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// The limits that apply where [Options] set none.
const (
	DefaultMaxRecordBytes = 16 << 20
	DefaultMaxRowBytes    = 128 << 20
	DefaultMaxNesting     = 64
	DefaultMaxColumns     = 1000
)

// Options say how records are read. The zero value is ready to use.
type Options struct {
	// TimeZone is that of times which name none. Nil means UTC.
	TimeZone *time.Location
	// EpochUnit is what a number in a timestamp column counts: a second, a
	// millisecond, a microsecond or a nanosecond. Without one, such a number is refused.
	EpochUnit time.Duration
	// TrustEpochUnit takes such a number even if it is far likelier to count another unit.
	TrustEpochUnit bool
	// LogicalTypes gives those of Kafka Connect and Debezium columns of their own types, and takes PostgreSQL's infinities.
	// It must be set when a format is made.
	LogicalTypes bool
	// Excuses, if set, is asked about a single value that does not fit its leaf. If it says so, a null stands in.
	Excuses func(leaf *schema.Node, text []byte) bool
	// NoTimestampNTZ says that the table cannot take a new timestamp_ntz column, so an inference adds none.
	NoTimestampNTZ bool
	// IgnoreUnknown makes a decoder drop a field that has no column, instead of refusing its record.
	IgnoreUnknown bool
	// RescueUnknown moves such a field to the [RescuedColumn], and RescueMisfits a value that its column cannot hold.
	RescueUnknown, RescueMisfits bool
	// Rules are those of the record's fields. They may be nil.
	Rules *Rule

	MaxRecordBytes int
	// MaxRowBytes bounds the memory that the columns take for one record, its nulls included.
	MaxRowBytes int
	// MaxNesting counts the record itself as one level. It is at most [schema.MaxDepth].
	MaxNesting int
	// MaxColumns bounds the leaves that an inference lets a schema grow to.
	MaxColumns int

	// OnIgnored is told how many fields of an accepted record IgnoreUnknown
	// dropped, and OnUntyped how many had no column and nothing to put in one,
	// such as null or []. Decoders call them, concurrently, and never with 0.
	OnIgnored, OnUntyped func(fields int)
}

// WithDefaults returns o with each limit that is not set at its default.
func (o Options) WithDefaults() Options {
	o.TimeZone = cmp.Or(o.TimeZone, time.UTC)
	o.MaxRecordBytes = cmp.Or(o.MaxRecordBytes, DefaultMaxRecordBytes)
	o.MaxRowBytes = cmp.Or(o.MaxRowBytes, DefaultMaxRowBytes)
	o.MaxNesting = min(cmp.Or(o.MaxNesting, DefaultMaxNesting), schema.MaxDepth)
	o.MaxColumns = cmp.Or(o.MaxColumns, DefaultMaxColumns)
	return o
}

// Uncounted returns o without OnIgnored and OnUntyped.
func (o Options) Uncounted() Options {
	o.OnIgnored, o.OnUntyped = nil, nil
	return o
}

// Count tells OnIgnored and OnUntyped of the fields that an accepted record had.
func (o *Options) Count(ignored, untyped int) {
	if ignored > 0 && o.OnIgnored != nil {
		o.OnIgnored(ignored)
	}
	if untyped > 0 && o.OnUntyped != nil {
		o.OnUntyped(untyped)
	}
}

// NewParser returns one that reads single values as the options say.
func (o Options) NewParser() *literal.Parser {
	return &literal.Parser{TimeZone: o.TimeZone, EpochUnit: o.EpochUnit, TrustEpochUnit: o.TrustEpochUnit, Infinities: o.LogicalTypes}
}

// IsExcused asks Excuses, if that is set and the leaf can be null.
func (o *Options) IsExcused(leaf *schema.Node, text []byte) bool {
	return o.Excuses != nil && leaf.Nullable && o.Excuses(leaf, text)
}
