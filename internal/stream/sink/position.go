package sink

import (
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// position is where a sink stands in one partition.
type position struct {
	// sealed is the last offset that the table will hold once the batch in flight
	// has landed, and consumed counts the buffer too. Either may be [txn.None].
	sealed, consumed int64
	// epochs has the last record taken in each leader epoch, from sealed on.
	epochs []offsets.Position
}

func (at *position) noteEpochs(records []*kgo.Record) {
	for len(records) > 0 {
		epoch := records[0].LeaderEpoch
		n := sort.Search(len(records), func(i int) bool { return records[i].LeaderEpoch != epoch })
		if known := len(at.epochs); known > 0 && at.epochs[known-1].Epoch == epoch {
			at.epochs = at.epochs[:known-1]
		}
		at.epochs, records = append(at.epochs, offsets.Position{Last: records[n-1].Offset, Epoch: epoch}), records[n:]
	}
}

// seal moves on to last. If that offset had no record, it takes the epoch of the next one: an earlier epoch may end before it.
func (at *position) seal(p offsets.Partition, last int64) offsets.Move {
	move := offsets.Move{Partition: p, From: at.sealed, To: last, Epoch: offsets.NoEpoch}
	at.sealed, at.epochs = last, slices.DeleteFunc(at.epochs, func(e offsets.Position) bool { return e.Last < last })
	if len(at.epochs) > 0 {
		move.Epoch = at.epochs[0].Epoch
	}
	return move
}
