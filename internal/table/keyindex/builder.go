package keyindex

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
)

// Builder writes an index.
type Builder struct {
	// out keeps its first error for finish.
	out    *bufio.Writer
	run    []Entry
	fences []fence
	footer footer
}

func newBuilder(out io.Writer) *Builder { return &Builder{out: bufio.NewWriterSize(out, 64<<10)} }

// Add takes the file's next rows.
func (b *Builder) Add(key *keyed.Binding, rows *column.Batch) {
	b.footer.Layout = Layout{Hashed: !key.IsExact(), Ordered: key.OrderBy != nil}
	for row := range rows.Rows() {
		if id, null := key.ID(rows, row); null == nil {
			b.run = append(b.run, Entry{id, key.Order(rows, row), uint32(b.footer.Rows) + uint32(row)})
		}
		if len(b.run) == runBlocks*blockEntries {
			b.writeRun()
		}
	}
	b.footer.Rows += int64(rows.Rows())
}

// Expect makes room for so many rows.
func (b *Builder) Expect(rows int64) {
	b.run = slices.Grow(b.run, int(min(rows, runBlocks*blockEntries)))
}

func (b *Builder) writeRun() {
	var data []byte
	for block := range slices.Chunk(keyed.Sorted(len(b.run), func(i uint32) keyed.ID { return b.run[i].ID }), blockEntries) {
		data = data[:0]
		for _, i := range block {
			data = b.footer.Layout.append(data, &b.run[i])
		}
		b.fences = append(b.fences, fence{b.run[block[0]].ID, crc32.Checksum(data, castagnoli)})
		_, _ = b.out.Write(data)
	}
	b.footer.Entries += int64(len(b.run))
	b.run = b.run[:0]
}

func (b *Builder) finish() error {
	b.writeRun()
	le := binary.LittleEndian
	tail, _ := binary.Append(nil, le, b.fences) // Both are of fixed sizes.
	tail, _ = binary.Append(tail, le, b.footer)
	tail = tail[:len(tail)-crc32.Size]
	_, _ = b.out.Write(le.AppendUint32(tail, crc32.Checksum(tail, castagnoli)))
	return b.out.Flush()
}
