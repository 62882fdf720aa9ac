package datafile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// cursor is a position in a column chunk.
type cursor struct {
	source *leaf
	pages  parquet.Pages
	page   parquet.Page

	// What is left of the page. Value i is values[indexes[i]] if the page has a
	// dictionary, and values[i] if not.
	def, rep []uint8
	indexes  []int32
	next     int
	values   *values

	plain, dictionary values
	required          []uint8
}

func (c *cursor) open(source *leaf, pages parquet.Pages) {
	c.source, c.pages, c.page, c.def, c.rep = source, pages, nil, nil, nil
	c.dictionary.reset()
}

// read appends the next rows to dst, which is empty.
func (c *cursor) read(dst *column.Column, rows int) error {
	if constant := c.source.constant; constant != nil {
		for range rows {
			dst.AppendRow(constant, 0)
		}
		return nil
	}
	if codes := c.source.codes; codes != nil {
		codes.Rows, codes.IsPartial = codes.Rows[:0], false
	}
	for {
		if dst.Leaf.Rep == 0 {
			rows -= c.takeFlat(dst, min(rows, len(c.def)))
		} else {
			rows = c.takeRepeated(dst, rows)
		}
		if rows < 0 || rows == 0 && dst.Leaf.Rep == 0 {
			return nil
		}
		switch err := c.advance(dst.Leaf); {
		case errors.Is(err, io.EOF) && rows > 0:
			return errors.New("it has fewer rows than its row group")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// takeRepeated appends entries of the page, and returns how many rows are still to begin. A row may go on in
// the next page, so it ends only where another begins: that makes the result -1.
func (c *cursor) takeRepeated(dst *column.Column, rows int) int {
	for i, def := range c.def {
		if c.rep[i] == 0 {
			rows--
			if rows < 0 {
				c.def, c.rep = c.def[i:], c.rep[i:]
				break
			}
		}
		switch {
		case def != dst.Leaf.Def:
			dst.AppendNull(def, c.rep[i])
		case dst.Offsets != nil:
			dst.AppendBytes(c.values.strings[c.nextValue()], c.rep[i])
		default:
			dst.AppendWord(c.values.words[c.nextValue()], c.rep[i])
		}
	}
	return rows
}

func (c *cursor) nextValue() int {
	c.next++
	if c.indexes != nil {
		return int(c.indexes[c.next-1])
	}
	return c.next - 1
}

// takeFlat appends so many rows of the page to a column outside arrays and maps, and returns their number.
func (c *cursor) takeFlat(dst *column.Column, rows int) int {
	if rows == 0 {
		return 0
	}
	levels, present := c.def[:rows], dst.Leaf.Def
	dst.Def, c.def = append(dst.Def, levels...), c.def[rows:]
	if codes := c.source.codes; codes != nil && c.indexes != nil {
		c.takeCodes(dst, levels)
		return rows
	} else if codes != nil {
		codes.Rows, codes.IsPartial = appendCopies(codes.Rows, Uncoded, rows), true
	}
	if dst.Offsets != nil {
		data, offsets := dst.Data, slices.Grow(dst.Offsets, rows)
		for _, def := range levels {
			if def == present {
				data = append(data, c.values.strings[c.nextValue()]...)
			}
			offsets = append(offsets, uint32(len(data)))
		}
		dst.Data, dst.Offsets = data, offsets
		return rows
	}

	dst.Words = slices.Grow(dst.Words, rows)[:len(dst.Def)]
	words, source, count := dst.Words[len(dst.Def)-rows:], c.values.words, bytes.Count(levels, []byte{present})
	if c.indexes == nil {
		copy(words, slices.Clip(source)[c.next:][:count])
	} else {
		for i, index := range slices.Clip(c.indexes)[c.next:][:count] {
			words[i] = source[index]
		}
	}
	c.next += count
	// Spread the values out, from the back, until no null lies before them.
	for row := rows - 1; row >= count; row-- {
		words[row] = 0
		if levels[row] == present {
			count--
			words[row] = words[count]
		}
	}
	return rows
}

func (c *cursor) advance(leaf *schema.Node) (err error) {
	parquet.Release(c.page)
	c.def, c.rep, c.indexes, c.next = nil, nil, nil, 0
	c.page, err = c.pages.ReadPage()
	if err != nil {
		return err
	}
	c.def, c.rep = c.page.DefinitionLevels(), c.page.RepetitionLevels()
	if exceeds(c.def, leaf.Def) || exceeds(c.rep, leaf.Rep) {
		return fmt.Errorf("%w: a level is deeper than the schema", errDamaged)
	}
	if leaf.Def == 0 {
		c.required = resize(c.required, int(c.page.NumValues()))
		c.def = c.required
	}
	dictionary := c.page.Dictionary()
	if dictionary == nil {
		c.values = &c.plain
		return c.plain.convert(c.page, c.source)
	}
	data := c.page.Data()
	c.values, c.indexes = &c.dictionary, data.Int32()
	if c.dictionary.len() > 0 {
		return nil
	}
	err = c.dictionary.convert(dictionary.Page(), c.source)
	if codes := c.source.codes; codes != nil {
		codes.Values, codes.Edition = c.dictionary.strings, codes.Edition+1
	}
	return err
}

func (c *cursor) close() {
	parquet.Release(c.page)
	if c.pages != nil {
		_ = c.pages.Close() // It only returns buffers to a pool.
	}
}

func exceeds(levels []uint8, highest uint8) bool {
	return bytes.Count(levels, []byte{highest}) < len(levels) && slices.Max(levels) > highest // Counting is the faster.
}
