package expr

import (
	"slices"
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// vector is a list of values, as slots of a store that other vectors may share. Nothing in it ever changes.
// So choosing, repeating and reordering values copies none of them. If all are null, the store may be missing.
type vector struct {
	// slots has the place of each value in the store, or null.
	slots []int32
	// values is the store of primitives.
	values *column.Column
	// children are a struct's fields, with a value for each slot, or else an array's elements or a map's keys and values.
	children []vector
	// extents has the part of the children that is in each slot of an array or a map.
	extents []extent
}

type extent struct{ first, end int32 }

// The slot of a null, and those of the booleans in the store truthValues.
const (
	null int32 = iota - 1
	no
	yes
)

var truthValues = &column.Column{Leaf: leafOf(booleanType), Def: []uint8{1, 1}, Words: []int64{0, 1}}

func leafOf(t schema.Type) *schema.Node { return &schema.Node{Field: schema.Field{Type: t}, Def: 1} }

const sharedSlots = 1 << 16

var (
	sharedSequence = sync.OnceValue(func() []int32 { return newSequence(sharedSlots) })
	sharedZeros    [sharedSlots]int32
)

// sequence returns the numbers from 0 to n-1, which must not be changed.
func sequence(n int) []int32 {
	if n > sharedSlots {
		return newSequence(n)
	}
	return sharedSequence()[:n:n]
}

// isSequence is a quick check, which may miss one.
func isSequence(numbers []int32) bool { return len(numbers) > 0 && &numbers[0] == &sharedSequence()[0] }

func newSequence(n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}

func repeat(slot int32, n int) []int32 { return slices.Repeat([]int32{slot}, n) }

// pick returns the numbers at some positions, and null for a position that is null.
func pick(from, positions []int32) []int32 {
	picked := make([]int32, len(positions))
	for i, position := range positions {
		picked[i] = null
		if position != null {
			picked[i] = from[position]
		}
	}
	return picked
}

func (v vector) take(positions []int32) vector {
	v.slots = pick(v.slots, positions)
	return v
}

// spread returns n values: those of v at the given positions, and nulls at the others.
func (v vector) spread(positions []int32, n int) vector {
	if len(positions) == n {
		return v
	}
	slots := repeat(null, n)
	for i, position := range positions {
		slots[position] = v.slots[i]
	}
	v.slots = slots
	return v
}

// present returns the positions of the values that are not null.
func (v vector) present() []int32 {
	if isSequence(v.slots) || !slices.Contains(v.slots, null) {
		return sequence(len(v.slots))
	}
	positions := make([]int32, 0, len(v.slots))
	for i, slot := range v.slots {
		if slot != null {
			positions = append(positions, int32(i))
		}
	}
	return positions
}

func (v *vector) isNull(i int) bool  { return v.slots[i] == null }
func (v *vector) word(i int) int64   { return v.values.Words[v.slots[i]] }
func (v *vector) bytes(i int) []byte { return v.values.Bytes(int(v.slots[i])) }

// extent is empty for a null.
func (v *vector) extent(i int) extent {
	if v.isNull(i) {
		return extent{}
	}
	return v.extents[v.slots[i]]
}

func (v vector) child(i int) vector {
	if v.children == nil {
		return vector{}
	}
	return v.children[i]
}

// truths returns yes, no or null for each boolean.
func (v vector) truths() []int32 {
	if v.values == truthValues {
		return v.slots
	}
	truths := slices.Clone(v.slots)
	for i, slot := range truths {
		if slot != null {
			truths[i] = int32(v.values.Words[slot])
		}
	}
	return truths
}

// flatten lists the entries of all arrays or maps: their positions in the children, and those of their owners in v.
// outline is v without children, for entries in that order.
func (v vector) flatten() (outline vector, entries, owners []int32) {
	outline = vector{slots: slices.Clone(v.slots), extents: make([]extent, len(v.slots))}
	for i := range v.slots {
		first, e := int32(len(entries)), v.extent(i)
		for entry := e.first; entry < e.end; entry++ {
			entries, owners = append(entries, entry), append(owners, int32(i))
		}
		if !v.isNull(i) {
			outline.slots[i], outline.extents[i] = int32(i), extent{first, int32(len(entries))}
		}
	}
	return outline, entries, owners
}

// entryCount is the number of entries that [vector.flatten] lists.
func (v vector) entryCount() (count int64) {
	for i := range v.slots {
		e := v.extent(i)
		count += int64(e.end - e.first)
	}
	return count
}

// load returns the values that a node has in a batch: one for each row, or under an array one for each of its entries.
func load(batch *column.Batch, n *schema.Node) vector {
	v := loadOutline(batch, n)
	for _, child := range n.Children {
		v.children = append(v.children, load(batch, child))
	}
	return v
}

// loadOutline is [load] without children.
func loadOutline(batch *column.Batch, n *schema.Node) (v vector) {
	c := batch.Columns[n.FirstLeaf]
	if !n.Type.IsNested() {
		v.values = c
	}
	if c.Leaf.Rep == n.Rep {
		v.slots = sequence(c.Len())
		if c.HasNulls() {
			v.slots = slices.Clone(v.slots)
			for i, def := range c.Def {
				v.slots[i] |= (int32(def) - int32(n.Def)) >> 31 // All ones, which is null, if def is lower.
			}
		}
		return v
	}
	var entries int32 // An empty or null array has one too, which is in no extent.
	for i, rep := range c.Rep {
		if rep <= n.Rep {
			slot := int32(len(v.slots))
			if c.Def[i] < n.Def {
				slot = null
			}
			v.slots, v.extents = append(v.slots, slot), append(v.extents, extent{entries, entries})
		}
		if rep <= n.Rep+1 {
			entries++
			if c.Def[i] > n.Def {
				v.extents[len(v.extents)-1].end = entries
			}
		}
	}
	return v
}

// join returns the values of several vectors of one type, one after another.
func (s *scope) join(t schema.Type, parts []vector) (joined vector) {
	if !t.IsNested() {
		joined.values = column.New(leafOf(t))
	}
	children := make([][]vector, len(t.Fields))
	var next, entryCount int32
	for _, part := range parts {
		for i, slot := range part.slots {
			if slot != null && t.IsBytes() && !s.spend(int64(len(part.bytes(i)))) {
				slot = null
			}
			switch {
			case slot == null:
				joined.slots = append(joined.slots, null)
				continue
			case t.IsRepeated():
				e := part.extents[slot]
				joined.extents = append(joined.extents, extent{entryCount, entryCount + e.end - e.first})
				entryCount += e.end - e.first
			case t.IsBytes():
				joined.values.AppendBytes(part.bytes(i), 0)
			case !t.IsNested():
				joined.values.AppendWord(part.word(i), 0)
			}
			joined.slots, next = append(joined.slots, next), next+1
		}
		var used []int32
		if t.IsRepeated() {
			_, used, _ = part.flatten()
		} else if t.IsNested() {
			used = pick(part.slots, part.present())
		}
		for i := range children {
			children[i] = append(children[i], part.child(i).take(used))
		}
	}
	for i, f := range t.Fields {
		joined.children = append(joined.children, s.join(f.Type, children[i]))
	}
	return joined
}

// store returns the leaves of a nullable top-level column that has the values of v.
func (s *scope) store(v vector, n *schema.Node) []*column.Column {
	if shared := v.share(n); shared != nil {
		return []*column.Column{shared}
	}
	w := writer{scope: s, firstLeaf: n.FirstLeaf}
	for _, leaf := range append([]*schema.Node{n}, slices.Collect(n.All())...) {
		if !leaf.Type.IsNested() {
			w.leaves = append(w.leaves, newColumn(leaf, len(v.slots)))
		}
	}
	for row := 0; row < len(v.slots) && s.room >= 0; row++ {
		w.write(n, &v, row, 0)
	}
	return w.leaves
}

func newColumn(leaf *schema.Node, room int) *column.Column {
	c := column.New(leaf)
	c.Def = make([]uint8, 0, room)
	if leaf.Type.IsBytes() {
		c.Offsets = slices.Grow(c.Offsets, room)
	} else {
		c.Words = make([]int64, 0, room)
	}
	return c
}

// share returns a column over the store of v, if that has exactly its values in their order, and otherwise nil.
func (v vector) share(leaf *schema.Node) *column.Column {
	if v.values == nil || v.values.Len() != len(v.slots) {
		return nil
	}
	def := make([]uint8, len(v.slots))
	for i, slot := range v.slots {
		if slot == int32(i) {
			def[i] = leaf.Def
		} else if slot != null || !v.values.IsNull(i) {
			return nil
		}
	}
	return &column.Column{Leaf: leaf, Def: def, Words: slices.Clip(v.values.Words), Offsets: slices.Clip(v.values.Offsets), Data: slices.Clip(v.values.Data)}
}

// writer turns values back into Parquet's levels.
type writer struct {
	*scope
	leaves    []*column.Column
	firstLeaf int
}

func (w *writer) write(n *schema.Node, v *vector, i int, rep uint8) {
	switch c := w.leaves[n.FirstLeaf-w.firstLeaf]; {
	case v.isNull(i):
		w.writeNull(n, n.Def-1, rep)
	case n.Type.IsBytes():
		w.spend(int64(len(v.bytes(i))))
		c.AppendBytes(v.bytes(i), rep)
	case !n.Type.IsNested():
		c.AppendWord(v.word(i), rep)
	case n.Type.Kind == schema.Struct:
		for f, child := range n.Children {
			w.write(child, &v.children[f], int(v.slots[i]), rep)
		}
	default:
		e := v.extent(i)
		if e.first == e.end {
			w.writeNull(n, n.Def, rep)
		}
		for entry := e.first; entry < e.end && w.spend(entryBytes*int64(n.EndLeaf-n.FirstLeaf)); entry++ {
			for f, child := range n.Children {
				w.write(child, &v.children[f], int(entry), rep)
			}
			rep = n.Rep + 1
		}
	}
}

func (w *writer) writeNull(n *schema.Node, def, rep uint8) {
	for _, c := range w.leaves[n.FirstLeaf-w.firstLeaf : n.EndLeaf-w.firstLeaf] {
		c.AppendNull(def, rep)
	}
}
