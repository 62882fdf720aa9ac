package offsets

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Extent is the offsets that a partition holds.
type Extent struct {
	// A read_committed consumer can read from Start up to, not including, End.
	Start, End int64
	// HighWatermark is End with open transactions counted.
	HighWatermark int64
}

// Next returns the offset at which a partition resumes, given the last one consumed.
func (e Extent) Next(last int64) int64 {
	if last == txn.None {
		return e.Start
	}
	return last + 1
}

// Readable is how many offsets can be read after the last one consumed.
func (e Extent) Readable(last int64) int64 { return max(e.End-e.Next(last), 0) }

// Lag also counts those that wait behind an open transaction.
func (e Extent) Lag(last int64) int64 { return max(e.HighWatermark-e.Next(last), 0) }

// Two values of a topic's id are no hash.
const (
	noID       int64 = 0
	handedOver int64 = -1
)

// HashID returns what a table stores for a topic's ID. Brokers before Kafka 2.8 give none.
func HashID(id [16]byte) int64 {
	if id == [16]byte{} {
		return noID
	}
	sum := sha256.Sum256(id[:])
	return int64(binary.BigEndian.Uint64(sum[:])>>12) + 1 // Small enough for readers that parse JSON into doubles.
}

// Metadata is what the brokers said of some topics at one time.
type Metadata struct {
	Extents map[Partition]Extent
	// IDs has each topic's [HashID].
	IDs map[string]int64
	// Leaders counts the brokers that lead a partition.
	Leaders int
}

// Topics lists the topics in order.
func (m *Metadata) Topics() []string { return slices.Sorted(maps.Keys(m.IDs)) }

// Partitions lists the partitions in order.
func (m *Metadata) Partitions() []Partition { return slices.SortedFunc(maps.Keys(m.Extents), Compare) }
