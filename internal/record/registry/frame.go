package registry

import (
	"encoding/binary"
	"errors"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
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

// Unframed returns record without its frame, if it has one.
func Unframed(record []byte) []byte {
	if _, ok := schemaID(record); ok {
		return record[frameSize:]
	}
	return record
}
