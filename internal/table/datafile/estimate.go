package datafile

import "github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"

// trialSize bytes of rows are enough to tell how well the others will compress.
const trialSize = 2 << 20

// EstimateSize predicts the size of batch as one file, by encoding its first rows.
func EstimateSize(batch *column.Batch) int64 {
	rows := int64(batch.Rows())
	if rows == 0 {
		return 0
	}
	trial := min(rows*trialSize/batch.Size()+1, rows)
	file, err := new(Encoder).Encode(batch, [][]uint32{column.Sequence(int(trial))})
	if err != nil {
		return batch.Size() // Writing will meet the same error, and report it.
	}
	return int64(len(file.Data)) * rows / trial
}
