// Package connect opens keys and values as Kafka's serializers and Kafka Connect's converters write
// them, so that a key, or one part of a value, can be decoded like a record of its own.
package connect

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Object is an encoded struct. The zero value is a null one.
type Object struct {
	// Writer is nil for JSON that came without a schema.
	Writer *typed.Writer
	Data   []byte
}

// IsNull reports whether there is no struct.
func (o Object) IsNull() bool { return o.Data == nil }

// Decoder reads objects as rows of one schema. It is not safe for concurrent use.
type Decoder struct {
	options decode.Options
	schema  *schema.Schema
	// decoders has one for each writer so far, and last is that of the last object's.
	decoders map[*typed.Writer]decode.Decoder
	writer   *typed.Writer
	last     decode.Decoder
}

// maxSchemas bounds what is remembered of schemas, since each JSON record may bring its own.
const maxSchemas = 64

// NewDecoder returns one for rows of s.
func NewDecoder(options decode.Options, s *schema.Schema) *Decoder {
	return &Decoder{options: options, schema: s, decoders: map[*typed.Writer]decode.Decoder{}}
}

// Decode is [decode.Decoder.Decode].
func (d *Decoder) Decode(batch *column.Batch, o Object) error {
	if d.last == nil || o.Writer != d.writer {
		d.writer, d.last = o.Writer, d.decoderOf(o.Writer)
	}
	return d.last.Decode(batch, "", o.Data)
}

// RowSize is [decode.Decoder.RowSize].
func (d *Decoder) RowSize() int { return d.last.RowSize() }

func (d *Decoder) decoderOf(w *typed.Writer) decode.Decoder {
	if d.decoders[w] == nil {
		if len(d.decoders) == maxSchemas {
			clear(d.decoders)
		}
		var format decode.Format = json.Format(d.options)
		if w != nil {
			format = typed.FormatOf(d.options, func() *typed.Writer { return w })
		}
		d.decoders[w] = format.NewDecoder(d.schema)
	}
	return d.decoders[w]
}
