package decode

import (
	"bytes"
	"fmt"
)

var compressions = []struct{ magic, name string }{
	{"\x1f\x8b", "gzip"},
	{"\x28\xb5\x2f\xfd", "zstd"},
	{"\x04\x22\x4d\x18", "LZ4"},
	{"\x82SNAPPY\x00", "Snappy"},
	{"\xff\x06\x00\x00sNaPpY", "Snappy"},
}

// Compressed explains an unreadable record that its producer compressed by itself. For any other it returns nil.
func Compressed(record []byte) error {
	for _, c := range compressions {
		if bytes.HasPrefix(record, []byte(c.magic)) {
			return &Error{Reason: fmt.Errorf("the record is compressed with %s; send it uncompressed, and set the producer's compression.type so that Kafka compresses it", c.name)}
		}
	}
	return nil
}
