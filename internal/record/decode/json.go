// Package decode turns records into typed columns, and infers a schema from
// them. A value lands exactly as it was sent, or its record is refused with
// the field and the cause.
package decode

import (
	"cmp"
	"context"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// The limits that apply where [Options] set none.
const (
	DefaultMaxRecordBytes = 16 << 20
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
	// IgnoreUnknown makes a decoder drop a field that has no column, instead of refusing its record.
	IgnoreUnknown bool

	MaxRecordBytes int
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
	o.MaxNesting = min(cmp.Or(o.MaxNesting, DefaultMaxNesting), schema.MaxDepth)
	o.MaxColumns = cmp.Or(o.MaxColumns, DefaultMaxColumns)
	return o
}

// Uncounted returns o without OnIgnored and OnUntyped.
func (o Options) Uncounted() Options {
	o.OnIgnored, o.OnUntyped = nil, nil
	return o
}

// JSON is the [Format] in which a record is one JSON object: JSON(options). Each
// record that it refuses gets an [*Error].
type JSON Options

// Prepare has nothing to fetch.
func (JSON) Prepare(context.Context, []byte) error { return nil }

// NewDecoder implements [Format].
func (j JSON) NewDecoder(s *schema.Schema) Decoder { return newDecoder(Options(j), s) }

// Uncounted implements [Format].
func (j JSON) Uncounted() Format { return JSON(Options(j).Uncounted()) }

// NewInference implements [Format].
func (j JSON) NewInference(base *schema.Schema) Inference { return newInference(Options(j), base) }
