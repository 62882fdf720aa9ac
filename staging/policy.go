// Package staging is the rule by which rows move on: when a buffer of records
// is flushed, whether that flush is staged or indexed at once, when staged
// files are due to be indexed, and which of them to take together.
//
// A staged file is an ordinary data file of the table that is not yet in the
// index. The package keeps no state and reads no clock, so replicas that see
// the same files at the same time come to the same answer.
package staging

import "time"

// Policy says when rows move on.
type Policy struct {
	// Size is the Parquet bytes at which staged rows are indexed. Zero indexes every flush.
	Size int64
	// MaxAge is how long a file may stay staged. Zero means any time.
	MaxAge time.Duration
	// MaxPercent is the share of a table's bytes that may be staged. Zero means any.
	MaxPercent int
	// FlushInterval is how long a record may stay in the buffer.
	FlushInterval time.Duration
	// BufferSize is the most memory that a buffer may take.
	BufferSize int64
}

// Buffer describes the records that wait in memory. The zero value is an empty buffer.
type Buffer struct {
	// Since is when the oldest record arrived.
	Since time.Time
	// Memory is the bytes that the records take, and ParquetSize an estimate of their bytes as a file.
	Memory, ParquetSize int64
}

// IsFull reports whether b should take no more records.
func (p Policy) IsFull(b Buffer) bool {
	return b.Memory > 0 && b.Memory >= p.BufferSize || p.Size > 0 && b.ParquetSize >= p.Size
}

// FlushAt returns when b must be flushed even if it is not full, or false if it is empty.
func (p Policy) FlushAt(b Buffer) (time.Time, bool) {
	return b.Since.Add(p.FlushInterval), !b.Since.IsZero()
}

// IsFlushDue reports whether b is to be flushed now.
func (p Policy) IsFlushDue(b Buffer, now time.Time) bool {
	at, holding := p.FlushAt(b)
	return holding && (!at.After(now) || p.IsFull(b))
}

// IsDirect reports whether a flush of b should write indexed files. A full
// buffer is a batch worth indexing, so its rows skip the staging area and are written once.
func (p Policy) IsDirect(b Buffer) bool { return p.Size == 0 || p.IsFull(b) }
