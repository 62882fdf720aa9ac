package qbeast

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Cuts are what a reader knows of one revision's cubes: the lowest MaxWeight among the blocks of each.
type Cuts map[CubeID]Weight

// Add takes the blocks of a file into account.
func (c Cuts) Add(blocks []Block) {
	for _, b := range blocks {
		if cut, ok := c[b.Cube]; !ok || b.MaxWeight < cut {
			c[b.Cube] = b.MaxWeight
		}
	}
}

// Checker judges whether a reader would find each row of one file. It shares
// only weights and coordinates with the code that places rows, so that it can catch that code's faults.
type Checker struct {
	revision *Revision
	leaves   []int
	// cubes has each cube on the way to a block, with the blocks that are its own.
	cubes  map[CubeID][]*checkedBlock
	blocks []*checkedBlock
	faults []string

	rows, missed, firstMissed int64
}

type checkedBlock struct {
	Block
	// floor is the lowest weight for which a reader gets to the block.
	floor Weight
	// Which row is in which block is not stored, so a row may fit several.
	fitting, fittingNoOther int64
}

// Check starts to judge a file with these blocks, whose rows are of s, for a reader that knows cuts.
func (r *Revision) Check(s *schema.Schema, blocks []Block, cuts Cuts) (*Checker, error) {
	c := &Checker{revision: r, cubes: map[CubeID][]*checkedBlock{}}
	if _, err := columnsOf(r.Transformers).transformers(s); err != nil {
		return nil, err
	}
	for _, t := range r.Transformers {
		c.leaves = append(c.leaves, s.Root.Child(t.Column).FirstLeaf)
	}
	for _, b := range blocks {
		c.addBlock(&checkedBlock{Block: b, floor: b.MinWeight}, cuts)
	}
	return c, nil
}

func (c *Checker) addBlock(b *checkedBlock, cuts Cuts) {
	dimensions := len(c.leaves)
	switch {
	case len(b.Cube)%symbolsPerLevel(dimensions) != 0 || strings.Trim(string(b.Cube), symbols) != "":
		c.faults = append(c.faults, fmt.Sprintf("%q is not the name of a cube", b.Cube))
	case b.Rows == 0 && b.MaxWeight == maxWeight:
		c.faults = append(c.faults, fmt.Sprintf("leaf cube %q has an empty block, on which qbeast-spark fails", b.Cube))
	}
	for id := b.Cube; id != ""; {
		id = id.parent(dimensions)
		_, seen := c.cubes[id]
		if !seen {
			c.cubes[id] = nil
		}
		if cut, ok := cuts[id]; ok {
			b.floor = max(b.floor, cut)
		} else if !seen {
			c.faults = append(c.faults, fmt.Sprintf("no block records the cut of cube %q, above %q", id, b.Cube))
		}
	}
	c.cubes[b.Cube], c.blocks = append(c.cubes[b.Cube], b), append(c.blocks, b)
}

// Add judges the file's next rows.
func (c *Checker) Add(batch *column.Batch) {
	columns, coordinates := make([]*column.Column, len(c.leaves)), make([][]float64, len(c.leaves))
	for d, leaf := range c.leaves {
		columns[d], coordinates[d] = batch.Columns[leaf], make([]float64, batch.Rows())
		c.revision.Transformations[d].Coordinates(coordinates[d], columns[d])
	}
	point := make([]float64, len(columns))
	var fits []*checkedBlock
	for row, weight := range weigh(columns) {
		for d := range point {
			point[d] = coordinates[d][row]
		}
		fits = c.appendFits(fits[:0], point, weight)
		for _, b := range fits {
			b.fitting++
		}
		if c.rows++; len(fits) == 1 {
			fits[0].fittingNoOther++
		} else if len(fits) == 0 {
			if c.missed++; c.missed == 1 {
				c.firstMissed = c.rows
			}
		}
	}
}

// appendFits walks down from the root to a point, which it uses up, for the blocks in which a reader would find it.
func (c *Checker) appendFits(fits []*checkedBlock, point []float64, weight Weight) []*checkedBlock {
	if slices.ContainsFunc(point, func(x float64) bool { return x < 0 || x > 1 || math.IsNaN(x) }) {
		return fits
	}
	for id := CubeID(""); ; {
		blocks, ok := c.cubes[id]
		if !ok {
			return fits
		}
		for _, b := range blocks {
			if b.floor <= weight && weight <= b.MaxWeight {
				fits = append(fits, b)
			}
		}
		halves := 0
		for d, x := range point {
			half := min(int(2*x), 1)
			halves, point[d] = halves<<1|half, 2*x-float64(half)
		}
		id = id.child(len(point), halves)
	}
}

// Faults describes what is wrong, once all the file's rows have been added.
func (c *Checker) Faults() []string {
	faults := slices.Clone(c.faults)
	if c.missed > 0 {
		faults = append(faults, fmt.Sprintf("%d of its rows, from row %d, fit none of its blocks, so samples would miss them", c.missed, c.firstMissed))
	}
	var counted int64
	for _, b := range c.blocks {
		counted += b.Rows
		if b.Rows < b.fittingNoOther || b.Rows > b.fitting+c.missed {
			faults = append(faults, fmt.Sprintf("the block of cube %q counts %d rows, and %d fit it", b.Cube, b.Rows, b.fitting))
		}
	}
	if counted != c.rows {
		faults = append(faults, fmt.Sprintf("its blocks count %d rows, and it has %d", counted, c.rows))
	}
	return faults
}
