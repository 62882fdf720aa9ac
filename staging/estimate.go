package staging

import (
	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/decode"
)

// trialBytes of records are enough to tell how well the others will compress.
const trialBytes = 2 << 20

// estimate predicts a buffer's size as Parquet by encoding its first rows.
type estimate struct {
	// input counts the bytes of the records' values.
	input int64
	// ratio is Parquet bytes to input bytes, or 0 before the trial.
	ratio float64
}

func (b *Buffer) reachesParquetSize(size int64) bool {
	e := &b.estimate
	if e.ratio == 0 && e.input >= min(size, trialBytes) {
		rows, input := b.batch.Rows, e.input
		if rows == nil {
			rows, input = b.trialOfHeld()
		}
		e.ratio = parquetRatio(rows, input)
	}
	return e.ratio*float64(e.input) >= float64(size)
}

// trialOfHeld decodes the first held records with the schema inferred so far.
func (b *Buffer) trialOfHeld() (rows *column.Batch, input int64) {
	s, err := b.inference.Schema()
	if err != nil {
		return nil, 0
	}
	rows, decoder := column.NewBatch(s), decode.NewJSON(s)
	for _, run := range b.held {
		for _, r := range run.records {
			if isRow(r) && decoder.Decode(rows, r.Value) == nil {
				if input += int64(len(r.Value)); input >= trialBytes {
					return rows, input
				}
			}
		}
	}
	return rows, input
}

// parquetRatio returns 0, to be asked again, if there is nothing to measure.
func parquetRatio(rows *column.Batch, input int64) float64 {
	if rows == nil || rows.Rows() == 0 {
		return 0
	}
	file, err := new(datafile.Encoder).Encode(rows, [][]uint32{column.Sequence(rows.Rows())})
	if err != nil {
		return 0 // The flush will meet the same error, and report it.
	}
	return float64(len(file.Data)) / float64(input)
}
