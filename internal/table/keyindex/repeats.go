package keyindex

import "container/heap"

// Holder is an entry of one of several indexes.
type Holder struct {
	Entry
	Index int
}

// Repeats calls found with the entries of each key that has more than one, in the order of the indexes and their rows.
// Only those that counts accepts are taken. The slice is valid only during the call.
func Repeats(indexes []*Index, counts func(Holder) bool, found func([]Holder)) error {
	var runs cursors
	for i, ix := range indexes {
		for first := 0; first < len(ix.fences); first += runBlocks {
			c := &cursor{index: ix, number: i, next: first, end: min(first+runBlocks, len(ix.fences))}
			if err := c.advance(); err != nil {
				return err
			}
			runs = append(runs, c)
		}
	}
	heap.Init(&runs)
	var same []Holder
	for len(runs) > 0 {
		c := runs[0]
		if h := (Holder{c.left[0], c.number}); counts(h) {
			same = append(same, h)
		}
		if err := c.advance(); err != nil {
			return err
		}
		if len(c.left) == 0 {
			heap.Pop(&runs)
		} else {
			heap.Fix(&runs, 0)
		}
		if len(same) > 0 && (len(runs) == 0 || runs[0].left[0].ID != same[0].ID) {
			if len(same) > 1 {
				found(same)
			}
			same = same[:0]
		}
	}
	return nil
}

// cursor walks one run.
type cursor struct {
	index  *Index
	number int
	// next and end are blocks, and left is what remains of the one before next.
	next, end int
	block     block
	left      []Entry
}

func (c *cursor) advance() error {
	if len(c.left) > 0 {
		c.left = c.left[1:]
	}
	if len(c.left) > 0 || c.next == c.end {
		return nil
	}
	err := c.index.read(&c.block, c.next)
	c.left, c.next = c.block.entries, c.next+1
	return err
}

// cursors is a heap, with the lowest key on top.
type cursors []*cursor

func (cs cursors) Len() int      { return len(cs) }
func (cs cursors) Swap(i, j int) { cs[i], cs[j] = cs[j], cs[i] }
func (cs *cursors) Push(c any)   { *cs = append(*cs, c.(*cursor)) }

func (cs cursors) Less(i, j int) bool {
	a, b := cs[i], cs[j]
	if order := a.left[0].ID.Compare(b.left[0].ID); order != 0 {
		return order < 0
	}
	return a.number < b.number || a.number == b.number && a.left[0].Row < b.left[0].Row
}

func (cs *cursors) Pop() any {
	last := (*cs)[len(*cs)-1]
	*cs = (*cs)[:len(*cs)-1]
	return last
}
