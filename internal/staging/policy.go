// Package staging buffers decoded records, and holds the rules for when a
// buffer is flushed and when the staging area is indexed.
//
// Nothing here survives a restart, and nothing needs to: a flushed buffer is
// in the table, and the rest is read from Kafka again.
package staging

import (
	"cmp"
	"slices"
	"time"
)

// unsizedRound is how many bytes are indexed at a time when there is no staging size.
const unsizedRound = 256 << 20

// Policy says when rows move on.
type Policy struct {
	// Size is the Parquet bytes at which staged rows are indexed. Zero indexes every flush.
	Size int64
	// MaxAge is how long a file may stay staged. Zero means any time.
	MaxAge time.Duration
	// FlushInterval is how long a record may stay in the buffer.
	FlushInterval time.Duration
	// BufferSize is the most memory that a buffer's rows may take.
	BufferSize int64
}

// IsFull reports whether b should take no more records. It is then a batch
// worth indexing, so its rows skip the staging area and are written once.
func (p Policy) IsFull(b *Buffer) bool {
	return b.reachesMemory(p.BufferSize) || p.Size > 0 && b.reachesParquetSize(p.Size)
}

// FlushAt returns when b must be flushed, or false if it is empty.
func (p Policy) FlushAt(b *Buffer) (time.Time, bool) {
	return b.since.Add(p.FlushInterval), !b.since.IsZero()
}

// IsDirect reports whether a flush of b should write indexed files.
func (p Policy) IsDirect(b *Buffer) bool { return p.Size == 0 || p.IsFull(b) }

// IndexAt returns when a staging area whose oldest file has that time must be indexed, or false for never.
func (p Policy) IndexAt(oldest time.Time) (time.Time, bool) {
	return oldest.Add(p.MaxAge), p.MaxAge > 0 && !oldest.IsZero()
}

// IsDue reports whether staged files of that size in all, and with that oldest time, are to be indexed now.
func (p Policy) IsDue(bytes int64, oldest, now time.Time) bool {
	at, timed := p.IndexAt(oldest)
	return bytes > 0 && (bytes >= p.Size || timed && !at.After(now))
}

// File is a staged file.
type File interface {
	Bytes() int64
	Written() time.Time
}

// Rounds returns the staged files, given oldest first, that are due to be
// indexed, about one staging size to a round. Indexing one round leaves the
// others as they were, so replicas that read the log at different times agree on them.
func Rounds[F File](p Policy, files []F, now time.Time) [][]F {
	return slices.DeleteFunc(Split(files, p.Size), func(round []F) bool {
		var size int64
		for _, f := range round {
			size += f.Bytes()
		}
		return !p.IsDue(size, round[0].Written(), now)
	})
}

// Split cuts files into rounds that each end as soon as they reach a staging size.
func Split[F File](files []F, stagingSize int64) (rounds [][]F) {
	var start int
	var size int64
	for i, f := range files {
		if size += f.Bytes(); size >= cmp.Or(stagingSize, unsizedRound) || i == len(files)-1 {
			rounds, start, size = append(rounds, files[start:i+1]), i+1, 0
		}
	}
	return rounds
}
