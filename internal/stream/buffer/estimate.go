package buffer

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
)

// trialBytes of records are enough to tell how well the others will compress.
const trialBytes = 2 << 20

// estimate predicts a buffer's size as Parquet from a few of its records.
type estimate struct {
	// decoded counts the bytes of the values that are in the batch at hand.
	decoded int64
	// ratio is Parquet bytes to the bytes of values, as measured when those were triedAt.
	ratio   float64
	triedAt int64
}

// Measure describes the buffer for a [staging.Policy] of that Size. Queued records
// count twice, since they are still in memory while they become rows. The size as
// Parquet is zero until there are enough records for it to matter.
func (b *Buffer) Measure(stagingSize int64) staging.Buffer {
	e, input := &b.estimate, b.estimate.decoded+b.queue.values
	// A trial that found no row to measure is repeated at twice the input.
	if stagingSize > 0 && e.ratio == 0 && input >= max(min(stagingSize, trialBytes), 2*e.triedAt) {
		e.triedAt = input
		if e.decoded > b.queue.values {
			e.ratio = float64(datafile.EstimateSize(b.writer.Rows())) / float64(e.decoded)
		} else {
			e.ratio = b.queuedRatio()
		}
	}
	return staging.Buffer{Since: b.since, Memory: b.used() + 2*b.queue.memory, ParquetSize: int64(e.ratio * float64(input))}
}

// queuedRatio decodes the first queued records with a schema of their own.
func (b *Buffer) queuedRatio() float64 {
	var trial []*kgo.Record
	var input int64
	for r := range b.queue.rows() {
		trial, input = append(trial, r), input+int64(len(r.Value))
		if input >= trialBytes {
			break
		}
	}
	w, _, err := b.options.Layout.Uncounted().Evolve(nil, nil, slices.Values(trial))
	if err != nil {
		return 0
	}
	for len(trial) > 0 && w.Rows().Footprint() < b.options.Memory/4 {
		taken, err := w.Write(trial, true, b.options.Memory/4-w.Rows().Footprint(), new(record.Counts), nil)
		if err != nil { // What does not fit takes no room.
			taken++
		}
		trial = trial[taken:]
	}
	_, unread := measure(trial)
	return float64(datafile.EstimateSize(w.Rows())) / float64(max(input-unread, 1))
}
