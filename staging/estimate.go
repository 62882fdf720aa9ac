package staging

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/datafile"
)

// trialBytes of records are enough to tell how well the others will compress.
const trialBytes = 2 << 20

// estimate predicts a buffer's size as Parquet by encoding its first rows.
type estimate struct {
	// input counts the bytes of the records' values, and held those of them that are not decoded yet.
	input, held int64
	// ratio is Parquet bytes to input bytes, as measured when the input was triedAt.
	ratio   float64
	triedAt int64
}

func (b *Buffer) reachesParquetSize(size int64) bool {
	e := &b.estimate
	// A trial that found no row to measure is repeated at twice the input.
	if e.ratio == 0 && e.input >= max(min(size, trialBytes), 2*e.triedAt) {
		if e.triedAt = e.input; 2*e.held < e.input {
			e.ratio = float64(datafile.EstimateSize(b.writer.rows)) / float64(e.input-e.held)
		} else {
			e.ratio = b.heldRatio()
		}
	}
	return e.ratio*float64(e.input) >= float64(size)
}

// heldRatio decodes the first held records with a schema of their own.
func (b *Buffer) heldRatio() float64 {
	var trial []*kgo.Record
	var input int
	for r := range b.heldRows() {
		trial = append(trial, r)
		if input += len(r.Value); input >= trialBytes {
			break
		}
	}
	s, err := b.layout.Infer(nil, slices.Values(trial))
	if err != nil {
		return 0
	}
	layout := b.layout
	layout.Format = layout.Format.Uncounted()
	w := layout.newWriter(column.NewBatch(s))
	for _, r := range trial {
		_ = w.write(r) // What does not fit takes no room.
	}
	return float64(datafile.EstimateSize(w.rows)) / float64(input)
}
