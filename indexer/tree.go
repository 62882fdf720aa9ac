package indexer

import "maps"

// Tree is what the blocks of one revision say about its cubes. It is kept up
// to date file by file, so that an append reads no old data.
type Tree struct {
	dimensions int
	cubes      map[CubeID]cubeCounts
}

type cubeCounts struct {
	// rows are the cube's own. subtreeRows and subtreeBlocks count its descendants' too.
	rows, subtreeRows int64
	subtreeBlocks     int
	// lightestBelow is a lower bound on the weights in its descendants.
	lightestBelow Weight
}

// NewTree returns the tree of a revision with that many dimensions and no files.
func NewTree(dimensions int) *Tree { return &Tree{dimensions, map[CubeID]cubeCounts{}} }

// Clone returns an independent copy.
func (t *Tree) Clone() *Tree { return &Tree{t.dimensions, maps.Clone(t.cubes)} }

// Add counts the blocks of a file.
func (t *Tree) Add(blocks []Block) { t.count(blocks, 1) }

// Remove undoes Add.
func (t *Tree) Remove(blocks []Block) { t.count(blocks, -1) }

func (t *Tree) count(blocks []Block, sign int) {
	for _, b := range blocks {
		rows := int64(sign) * b.Rows
		for id := b.Cube; ; id = id.Parent(t.dimensions) {
			c := t.cube(id)
			c.subtreeRows += rows
			c.subtreeBlocks += sign
			switch {
			case id == b.Cube:
				c.rows += rows
			case c.subtreeRows == c.rows:
				c.lightestBelow = MaxWeight
			default:
				c.lightestBelow = min(c.lightestBelow, b.MinWeight)
			}
			t.cubes[id] = c
			if c.subtreeBlocks <= 0 {
				delete(t.cubes, id)
			}
			if id == "" {
				break
			}
		}
	}
}

func (t *Tree) cube(id CubeID) cubeCounts {
	if c, ok := t.cubes[id]; ok {
		return c
	}
	return cubeCounts{lightestBelow: MaxWeight}
}

// domainShare estimates how much of the parent's domain lies in child: the
// rows that the parent keeps are taken to be spread like those below it.
func (t *Tree) domainShare(parent, child CubeID) float64 {
	p, c := t.cube(parent), t.cube(child)
	if c.subtreeRows == 0 {
		return 0
	}
	return float64(c.subtreeRows) / float64(p.subtreeRows-p.rows)
}
