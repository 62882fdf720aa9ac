// Package decode is the contract of a record format, which turns records into
// typed columns and infers a schema from them. A value lands exactly as it was
// sent, or its record is refused with the field and the cause.
//
// Each format is a package beside this one. Its methods take a record's topic
// with its value, since the topic decides which schema an ID stands for. A
// record from a file has the topic "".
package decode

import (
	"context"
	"errors"
	"iter"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

var (
	// ErrNoColumn is wrapped by the error for a record with a value that has no column.
	ErrNoColumn = errors.New("it has no column in the table")
	// ErrNoColumns means that no record so far had a value to take a type from.
	ErrNoColumns = errors.New("no record has a value to infer a schema from")
)

// Format is an encoding of records. It is safe for concurrent use; what it returns is not.
type Format interface {
	// Prepare fetches what a decoder or an inference needs to read record, such
	// as its schema from a registry. An error is an outage, and says nothing about the record.
	Prepare(ctx context.Context, topic string, record []byte) error
	NewDecoder(s *schema.Schema) Decoder
	// NewInference starts from base, which may be nil.
	NewInference(base *schema.Schema) Inference
	Options() Options
	// With returns the same format with other options.
	With(change func(*Options)) Format
}

// Decoder reads records as rows of one schema.
type Decoder interface {
	// Decode adds record to batch as one row. On an error the batch is unchanged.
	Decode(batch *column.Batch, topic string, record []byte) error
	// RowSize is the bytes of memory that the last row took.
	RowSize() int
}

// Inference finds the narrowest schema that holds the records it is shown. It
// keeps the columns of its base as they are, and adds nullable ones after them.
type Inference interface {
	// Observe takes a record into account. One that it refuses leaves no trace.
	Observe(topic string, record []byte) error
	// Schema returns the schema so far, which is the base itself if nothing was added.
	Schema() (*schema.Schema, error)
	// Warnings say what in that schema is likely to cause trouble, and how to avoid it.
	Warnings() []string
}

// ObserveTogether shows a new inference all of its records, if its format can share them among cores
// and none is refused. Otherwise it reports false and leaves no trace. It ranges over records concurrently.
func ObserveTogether(in Inference, records iter.Seq[[]byte]) bool {
	if rescuing, ok := in.(rescuingInference); ok {
		in = rescuing.Inference
	}
	shared, ok := in.(interface{ ObserveTogether(iter.Seq[[]byte]) bool })
	return ok && shared.ObserveTogether(records)
}
