package buffer

import (
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
)

const (
	// pieceMemory is about that of the records in a piece. Less would not pay for handing them over.
	pieceMemory   = 192 << 10
	piecesPerCore = 8
	mostPieces    = 64
)

// piece is consecutive records of one run. The buffer works through its pieces
// from the first, and idle cores from the last, until they meet.
type piece struct {
	records  []*kgo.Record
	observed bool
	claimed  atomic.Bool
	// decoded yields what another core made of the piece, if one claimed it.
	decoded chan *record.Fork
}

// cut returns the start of the queue in pieces, of which there is at least one.
func (q *queue) cut(most int) (pieces []*piece) {
	if most == 1 {
		return []*piece{{records: q.runs[0].records}}
	}
	for _, r := range q.runs {
		for rest, more := r.records, true; more; more = len(rest) > 0 {
			var n int
			for memory := int64(0); n < len(rest) && memory < pieceMemory; n++ {
				memory += memoryOf(rest[n])
			}
			pieces, rest = append(pieces, &piece{records: rest[:n], observed: r.observed, decoded: make(chan *record.Fork, 1)}), rest[n:]
			if len(pieces) == most {
				return pieces
			}
		}
	}
	return pieces
}

// fillPieces decodes the start of the queue, on as many cores as are idle. The rows are the same on any number.
func (b *Buffer) fillPieces() {
	others, most := runtime.GOMAXPROCS(0)-1, 1
	if others > 0 && b.queue.memory >= 2*pieceMemory {
		most = min(piecesPerCore*(others+1), mostPieces)
	}
	pieces, writer, routes := b.queue.cut(most), b.writer, b.options.CheckRoute != nil
	// Rows that wait for their turn take little beside the batch, however wide they are.
	room := b.options.Memory / 8 / int64(len(pieces))
	for range min(others, len(pieces)-1) {
		go func() {
			for _, p := range slices.Backward(pieces[1:]) {
				if p.claimed.CompareAndSwap(false, true) {
					p.decoded <- writer.WriteApart(p.records, p.observed, room, routes)
				}
			}
		}()
	}
	for _, p := range pieces {
		left := len(p.records)
		if !p.claimed.CompareAndSwap(false, true) {
			left -= b.adopt(<-p.decoded)
		}
		for isEmpty := len(p.records) == 0; (left > 0 || isEmpty) && b.canWrite(); isEmpty = false {
			left -= b.writeNext(left)
		}
	}
}

// adopt adds what another core has decoded, if all of it has room, and counts its records.
func (b *Buffer) adopt(f *record.Fork) (taken int) {
	defer f.Release()
	if len(f.Taken) == 0 || !b.canWrite() || f.Footprint() >= b.room() {
		return 0
	}
	if b.options.CheckRoute != nil {
		if _, refusal := b.options.CheckRoute(f.Rows, 0); refusal != nil {
			return 0
		}
		b.noteOrigins(f.Origins())
	}
	f.Join(&b.batch.Counts, b.batch.Changes)
	b.advance(len(f.Taken))
	return len(f.Taken)
}
