package buffer

import (
	"cmp"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

// Limit replaces [Options.Memory]. A batch that is already larger takes no more records.
func (b *Buffer) Limit(memory int64) { b.options.Memory = cmp.Or(memory, column.MaxSize) }

// Shrink gives up the room that [Buffer.Expect] made, unless rows have come since.
func (b *Buffer) Shrink() {
	if b.writer != nil && b.writer.Rows().Rows() == 0 {
		b.writer.Use(column.NewBatch(b.Schema()))
	}
}
