// Package qbeast keeps the index of a table. It reads and writes the properties and tags that
// qbeast-spark defines, and gives the table's rows to package indexer. It does no I/O.
package qbeast

import (
	"bytes"
	"encoding/json"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

// The indexer's types that a table stores, or keeps for each revision.
type (
	// Revision is one tree over one space.
	Revision = indexer.Revision
	// Block describes the rows of one cube in one file.
	Block = indexer.Block
	// CubeID names a cube.
	CubeID = indexer.CubeID
	// Weight is the hash by which a row is sampled.
	Weight = indexer.Weight
	// Tree is what the blocks of one revision say about its cubes.
	Tree = indexer.Tree
)

// Two revision numbers have a fixed meaning.
const (
	// Staging holds the files that are not indexed yet.
	Staging int64 = 0
	// Overflow holds the rows that no linear range should stretch to. It never takes ordinary appends.
	Overflow = indexer.Overflow
)

// NewTree returns the tree of a revision without files.
func NewTree(dimensions int) *Tree { return indexer.NewTree(dimensions) }

// sameRevision compares what is stored, because racing writers and overwrites use one number twice.
func sameRevision(a, b *Revision) bool {
	if a == b || b == nil {
		return a == b
	}
	textA, errA := json.Marshal(a)
	textB, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(textA, textB)
}

// unclustered returns a revision like r in which every row is at the origin.
func unclustered(r Revision, id int64) *Revision {
	r.ID, r.Transformations = id, make([]transform.Transformation, len(r.Transformers))
	return &r
}
