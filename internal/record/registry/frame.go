package registry

import (
	"context"
	"encoding/binary"
	"errors"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// A frame is a zero byte and a big-endian schema ID.
const frameSize = 5

var errFrame error = &decode.Error{
	Reason: errors.New("the record does not start with a zero byte and a schema ID; check the format setting and the producer's serializer"),
}

// schemaID refuses a negative ID, which a registry answers with a 404 that would pass for an outage.
func schemaID(record []byte) (id int32, ok bool) {
	if len(record) < frameSize || record[0] != 0 {
		return 0, false
	}
	id = int32(binary.BigEndian.Uint32(record[1:]))
	return id, id >= 0
}

// JSON is the [decode.Format] of JSON objects, bare or in the registry's framing:
// JSON(options). They describe themselves, so no registry is asked.
type JSON decode.Options

// Prepare has nothing to fetch.
func (JSON) Prepare(context.Context, []byte) error { return nil }

// NewDecoder implements [decode.Format].
func (j JSON) NewDecoder(s *schema.Schema) decode.Decoder {
	return framedDecoder{decode.JSON(j).NewDecoder(s)}
}

// NewInference implements [decode.Format].
func (j JSON) NewInference(base *schema.Schema) decode.Inference {
	return framedInference{decode.JSON(j).NewInference(base)}
}

// Uncounted implements [decode.Format].
func (j JSON) Uncounted() decode.Format { return JSON(decode.Options(j).Uncounted()) }

// unframed is never in doubt, because no JSON text starts with a zero byte.
func unframed(record []byte) []byte {
	if _, ok := schemaID(record); ok {
		return record[frameSize:]
	}
	return record
}

type framedDecoder struct{ decode.Decoder }

func (d framedDecoder) Decode(batch *column.Batch, record []byte) error {
	return d.Decoder.Decode(batch, unframed(record))
}

type framedInference struct{ decode.Inference }

func (in framedInference) Observe(record []byte) error {
	return in.Inference.Observe(unframed(record))
}
