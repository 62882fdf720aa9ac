// Package keyindex maps keys to the rows of a data file. A data file never
// changes, so its index is built once, and kept in a [Cache] on local disk.
//
// An index is runs of entries, each run sorted by key, and then a fence for each block of entries.
// Only the fences are held in memory. Everything has a checksum, since the disk promises nothing.
package keyindex

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
)

const (
	blockEntries = 256
	// runBlocks bounds the memory that it takes to build the index of any file.
	runBlocks = 2048
)

var (
	errDamaged = errors.New("a key index is damaged")
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// Entry is one row of a data file, deleted or not.
type Entry struct {
	ID    keyed.ID
	Order int64
	Row   uint32
}

// Layout says which parts of an entry are stored. The others are zero, and [keyed.Unordered].
type Layout struct{ Hashed, Ordered bool }

func (l Layout) width() int {
	width := 12
	if l.Hashed {
		width += 16
	}
	if l.Ordered {
		width += 8
	}
	return width
}

func (l Layout) append(data []byte, e *Entry) []byte {
	le := binary.LittleEndian
	data = le.AppendUint32(le.AppendUint64(data, uint64(e.ID.Lead)), e.Row)
	if l.Hashed {
		data = le.AppendUint64(le.AppendUint64(data, e.ID.High), e.ID.Low)
	}
	if l.Ordered {
		data = le.AppendUint64(data, uint64(e.Order))
	}
	return data
}

func (l Layout) decode(entries []Entry, data []byte) {
	le, width := binary.LittleEndian, l.width()
	for i := range entries {
		raw := data[i*width:][:width]
		e := Entry{ID: keyed.ID{Lead: int64(le.Uint64(raw))}, Row: le.Uint32(raw[8:]), Order: keyed.Unordered}
		if l.Hashed {
			e.ID.High, e.ID.Low = le.Uint64(raw[12:]), le.Uint64(raw[20:])
		}
		if l.Ordered {
			e.Order = int64(le.Uint64(raw[width-8:]))
		}
		entries[i] = e
	}
}

// fence describes a block.
type fence struct {
	First    keyed.ID
	Checksum uint32
}

// footer ends an index. Its checksum covers the fences, and its own fields before that.
type footer struct {
	Layout        Layout
	Rows, Entries int64
	Checksum      uint32
}

func (f footer) blocks() int { return int((f.Entries + blockEntries - 1) / blockEntries) }

// Index is that of one data file. It is safe for concurrent use.
type Index struct {
	file   io.ReaderAt
	footer footer
	fences []fence
}

func open(file io.ReaderAt, size int64) (*Index, error) {
	ix, le := &Index{file: file}, binary.LittleEndian
	footerSize := int64(binary.Size(ix.footer))
	if binary.Read(io.NewSectionReader(file, size-footerSize, footerSize), le, &ix.footer) != nil || ix.footer.Entries < 0 || ix.footer.Entries > size {
		return nil, errDamaged
	}
	end := ix.footer.Entries * int64(ix.footer.Layout.width())
	ix.fences = make([]fence, ix.footer.blocks())
	tail := make([]byte, int64(binary.Size(ix.fences))+footerSize-crc32.Size)
	if _, err := file.ReadAt(tail, end); err != nil || crc32.Checksum(tail, castagnoli) != ix.footer.Checksum {
		return nil, errDamaged
	}
	_, err := binary.Decode(tail, le, ix.fences)
	return ix, err
}

// Rows counts those of the data file. One whose key is null has no entry.
func (ix *Index) Rows() int64 { return ix.footer.Rows }

// block is the memory to read one in.
type block struct {
	data    []byte
	entries []Entry
}

func (ix *Index) read(b *block, n int) error {
	layout, count := ix.footer.Layout, int(min(blockEntries, ix.footer.Entries-int64(n)*blockEntries))
	b.data, b.entries = slices.Grow(b.data[:0], count*layout.width())[:count*layout.width()], slices.Grow(b.entries[:0], count)[:count]
	if _, err := ix.file.ReadAt(b.data, int64(n)*blockEntries*int64(layout.width())); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	if crc32.Checksum(b.data, castagnoli) != ix.fences[n].Checksum {
		return errDamaged
	}
	layout.decode(b.entries, b.data)
	return nil
}

// Find calls found for each entry that has one of the IDs, which ascend. It reads only the blocks that can hold one.
func (ix *Index) Find(ids []keyed.ID, found func(id int, e Entry)) error {
	var b block
	var next int
	for n, f := range ix.fences {
		if n%runBlocks == 0 {
			next, _ = slices.BinarySearchFunc(ids, f.First, keyed.ID.Compare)
		}
		isLast := (n+1)%runBlocks == 0 || n+1 == len(ix.fences)
		if next == len(ids) || !isLast && ids[next].Compare(ix.fences[n+1].First) > 0 {
			continue
		}
		if err := ix.read(&b, n); err != nil {
			return err
		}
		for i := 0; i < len(b.entries) && next < len(ids); {
			switch order := b.entries[i].ID.Compare(ids[next]); {
			case order > 0:
				next++
			case order == 0: // The next entry may have the same key, even in the next block.
				found(next, b.entries[i])
				fallthrough
			default:
				i++
			}
		}
	}
	return nil
}

// KeysOf returns the keys of some rows, in no order. It reads the whole index.
func (ix *Index) KeysOf(rows []uint64) (ids []keyed.ID, _ error) {
	isWanted := make([]bool, ix.Rows())
	for _, row := range rows {
		if row < uint64(len(isWanted)) {
			isWanted[row] = true
		}
	}
	var b block
	for n := range ix.fences {
		if err := ix.read(&b, n); err != nil {
			return nil, err
		}
		for _, e := range b.entries {
			if isWanted[e.Row] {
				ids = append(ids, e.ID)
			}
		}
	}
	return ids, nil
}
