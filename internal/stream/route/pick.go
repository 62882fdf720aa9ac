package route

import "github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"

// pick copies the rows with those numbers. A table's rows lie far apart, so nearly every read misses
// the cache. The loops are kept short for that reason: the processor then waits for many at once.
func pick(rows *column.Batch, numbers []uint32) *column.Batch {
	picked := column.NewBatch(rows.Schema)
	for i, c := range picked.Columns {
		from := rows.Columns[i]
		switch {
		case c.Leaf.Rep > 0:
			for _, row := range numbers {
				c.AppendRow(from, int(row))
			}
		case c.Leaf.Type.IsBytes():
			c.Def = gather(from.Def, numbers)
			c.Offsets, c.Data = gatherBytes(from, numbers)
		default:
			c.Def, c.Words = gather(from.Def, numbers), gather(from.Words, numbers)
		}
	}
	return picked
}

func gather[T any](values []T, numbers []uint32) []T {
	gathered := make([]T, len(numbers))
	for i, number := range numbers {
		gathered[i] = values[number]
	}
	return gathered
}

func gatherBytes(from *column.Column, numbers []uint32) (offsets []uint32, data []byte) {
	offsets = make([]uint32, len(numbers)+1)
	for i, number := range numbers {
		offsets[i+1] = offsets[i] + from.Offsets[number+1] - from.Offsets[number]
	}
	data = make([]byte, offsets[len(numbers)])
	for i, number := range numbers {
		copy(data[offsets[i]:], from.Bytes(int(number)))
	}
	return offsets, data
}
