package buffer

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// misfitCopies is how often a misfit is in memory by the time it is committed: as a record, as a row, and in a file.
const misfitCopies = 3

// Misfit is a record that gave no row, with the cause.
type Misfit struct {
	// Record shares no memory with the Kafka client.
	Record *kgo.Record
	Cause  error
	// Omitted says that Record is without its key, value and headers.
	Omitted bool
}

// Err returns the misfit as a [*MisfitError].
func (m Misfit) Err() error {
	return &MisfitError{Topic: m.Record.Topic, Partition: m.Record.Partition, Offset: m.Record.Offset, Cause: m.Cause}
}

// MisfitError names a record that does not fit.
type MisfitError struct {
	Topic     string
	Partition int32
	Offset    int64
	Cause     error
}

func (e *MisfitError) Error() string {
	return fmt.Sprintf("the record at topic %s, partition %d, offset %d does not fit: %v", e.Topic, e.Partition, e.Offset, e.Cause)
}

func (e *MisfitError) Unwrap() error { return e.Cause }

func newMisfit(r *kgo.Record, cause error, omit bool) Misfit {
	c := &kgo.Record{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, LeaderEpoch: r.LeaderEpoch, Timestamp: r.Timestamp}
	if !omit {
		c.Key, c.Value = bytes.Clone(r.Key), bytes.Clone(r.Value)
		for _, h := range r.Headers {
			c.Headers = append(c.Headers, kgo.RecordHeader{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)})
		}
	}
	return Misfit{c, cause, omit}
}
