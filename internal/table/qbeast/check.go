package qbeast

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

var cubeSymbols = regexp.MustCompile(`^[A-Za-z0-9+/]*$`)

func symbolsPerLevel(dimensions int) int { return len(CubeID("").Child(dimensions, 0)) }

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

// Checker checks whether a reader would find each row of one file. It shares
// only weights and coordinates with the code that places rows, so that it can catch that code's faults.
type Checker struct {
	revision *Revision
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

// Check starts to check a file with these blocks, whose rows are of s, for a reader that knows cuts.
func Check(r *Revision, s *schema.Schema, blocks []Block, cuts Cuts) (*Checker, error) {
	c := &Checker{revision: r, cubes: map[CubeID][]*checkedBlock{}}
	if _, err := columnsOf(r.Transformers).transformers(s); err != nil {
		return nil, err
	}
	for _, b := range blocks {
		c.addBlock(&checkedBlock{Block: b, floor: b.MinWeight}, cuts)
	}
	return c, nil
}

func (c *Checker) addBlock(b *checkedBlock, cuts Cuts) {
	dimensions := len(c.revision.Transformers)
	switch {
	case len(b.Cube)%symbolsPerLevel(dimensions) != 0 || !cubeSymbols.MatchString(string(b.Cube)):
		c.faults = append(c.faults, fmt.Sprintf("%q is not the name of a cube", b.Cube))
	case b.Rows == 0 && b.MaxWeight == indexer.MaxWeight:
		c.faults = append(c.faults, fmt.Sprintf("leaf cube %q has an empty block, on which qbeast-spark fails", b.Cube))
	}
	for id := b.Cube; id != ""; {
		id = id.Parent(dimensions)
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

// Add checks the file's next rows.
func (c *Checker) Add(batch *column.Batch) {
	columns := valuesOf(indexedColumns(batch, c.revision.Transformers))
	coordinates := make([][]float64, len(columns))
	for d, t := range c.revision.Transformations {
		coordinates[d] = make([]float64, batch.Rows())
		t.Coordinates(coordinates[d], &columns[d])
	}
	point := make([]float64, len(columns))
	var fits []*checkedBlock
	for row, weight := range indexer.Weigh(columns) {
		for d := range point {
			point[d] = coordinates[d][row]
		}
		fits = c.appendFits(fits[:0], point, weight)
		for _, b := range fits {
			b.fitting++
		}
		c.rows++
		if len(fits) == 1 {
			fits[0].fittingNoOther++
		} else if len(fits) == 0 {
			c.missed, c.firstMissed = c.missed+1, cmp.Or(c.firstMissed, c.rows)
		}
	}
}

// appendFits adds the blocks in which a reader would find a point. It overwrites the point on its way down from the root.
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
		id = id.Child(len(point), halves)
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
