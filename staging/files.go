package staging

import (
	"cmp"
	"slices"
	"time"
)

const (
	// unsizedRound is how many bytes are indexed at a time when there is no staging size.
	unsizedRound = 256 << 20
	// negligible is the staged bytes that cost a query little, whatever share of the table they are.
	negligible = 4 << 20
)

// File is a staged file.
type File interface {
	Bytes() int64
	Written() time.Time
}

// IndexAt returns when a staging area whose oldest file has that time must be
// indexed, or false for never. A time more than MaxAge ahead of now comes from
// a wrong clock. That file's age is unknown, so it is due now.
func (p Policy) IndexAt(oldest, now time.Time) (time.Time, bool) {
	timed := p.MaxAge > 0 && !oldest.IsZero()
	if oldest.After(now.Add(p.MaxAge)) {
		return now, timed
	}
	return oldest.Add(p.MaxAge), timed
}

// IsIndexDue reports whether staged files of that size in all, and with that oldest time, are to be indexed now.
func (p Policy) IsIndexDue(bytes int64, oldest, now time.Time) bool {
	at, timed := p.IndexAt(oldest, now)
	return bytes > 0 && (bytes >= p.Size || timed && !at.After(now))
}

// IsOverShare reports whether the staged bytes are more of their table than MaxPercent allows.
// Every sample opens all of them, so then every round of [Split] is due.
func (p Policy) IsOverShare(staged, indexed int64) bool {
	return p.MaxPercent > 0 && staged > max(negligible, (staged+indexed)/100*int64(p.MaxPercent))
}

// Rounds returns the staged files, given oldest first, that are due to be
// indexed. A round is the files that are indexed together: about one staging size.
// Indexing one round leaves the others as they were, so replicas that read
// the log at different times agree on them.
func Rounds[F File](p Policy, files []F, now time.Time) [][]F {
	return slices.DeleteFunc(Split(files, p.Size), func(round []F) bool {
		var size int64
		for _, f := range round {
			size += f.Bytes()
		}
		return !p.IsIndexDue(size, round[0].Written(), now)
	})
}

// Split cuts files into rounds that each end as soon as they reach a staging size.
func Split[F File](files []F, stagingSize int64) (rounds [][]F) {
	var start int
	var size int64
	for i, f := range files {
		size += f.Bytes()
		if size >= cmp.Or(stagingSize, unsizedRound) || i == len(files)-1 {
			rounds, start, size = append(rounds, files[start:i+1]), i+1, 0
		}
	}
	return rounds
}
