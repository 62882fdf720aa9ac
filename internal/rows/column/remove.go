package column

// Remove takes out the rows of the given numbers, which ascend, and closes the gaps.
func (b *Batch) Remove(rows []uint32) {
	if len(rows) == 0 {
		return
	}
	for _, c := range b.Columns {
		c.remove(rows)
	}
}

func (c *Column) remove(rows []uint32) {
	total := c.Rows()
	kept, entries := int(rows[0]), c.start(int(rows[0]))
	for i, row := range rows {
		first, end := int(row)+1, total
		if i+1 < len(rows) {
			end = int(rows[i+1])
		}
		from, to := c.start(first), c.start(end)
		if c.Leaf.Rep > 0 {
			for j, start := range c.starts[first:end] {
				c.starts[kept+j] = start - uint32(from-entries)
			}
		}
		c.moveEntries(entries, from, to)
		kept, entries = kept+end-first, entries+to-from
	}
	if c.Leaf.Rep > 0 {
		c.starts[kept] = uint32(entries)
	}
	c.Truncate(kept)
}

// moveEntries copies the entries from first up to end to an earlier place.
func (c *Column) moveEntries(place, first, end int) {
	copy(c.Def[place:], c.Def[first:end])
	if c.Leaf.Rep > 0 {
		copy(c.Rep[place:], c.Rep[first:end])
	}
	if c.Offsets == nil {
		copy(c.Words[place:], c.Words[first:end])
		return
	}
	copy(c.Data[c.Offsets[place]:], c.Data[c.Offsets[first]:c.Offsets[end]])
	gap := c.Offsets[first] - c.Offsets[place]
	for i, offset := range c.Offsets[first+1 : end+1] {
		c.Offsets[place+1+i] = offset - gap
	}
}
