package datafile

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/parquet-go/parquet-go"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Mapping is the way to find a table's column in a file.
type Mapping uint8

// The modes of Delta's column mapping.
const (
	ByName Mapping = iota
	ByPhysicalName
	ByID
)

// Entry is what a table's log says of a file, beyond its bytes. The zero value says nothing.
type Entry struct {
	Mapping Mapping
	// Partition, if set, is one row with the value that each partition column has in all of the file.
	Partition *column.Batch
	// Deleted, if set, has the numbers of the rows to skip.
	Deleted *roaring64.Bitmap
}

// Open is the function [Open] for a file of a table. The reader yields the rows that are not deleted,
// under the names that the columns have in only, with the partition columns last.
func (e Entry) Open(r io.ReaderAt, size int64, only *schema.Schema) (*Reader, error) {
	return e.open(r, size, only, false)
}

func (e Entry) check(file *parquet.File) error {
	switch {
	case e.Mapping == ByID && !slices.ContainsFunc(file.Root().Columns(), func(c *parquet.Column) bool { return c.ID() != 0 }):
		return errors.New("it has no field IDs, and the table finds its columns by ID (delta.columnMapping.mode)")
	case e.Deleted != nil && !e.Deleted.IsEmpty() && e.Deleted.Maximum() >= uint64(file.NumRows()):
		return fmt.Errorf("it has %d rows, and its deletion vector names row %d", file.NumRows(), e.Deleted.Maximum())
	default:
		return nil
	}
}

// partitionValue returns that of a top-level column, or nil if it is not a partition column.
func (e Entry) partitionValue(n *schema.Node) *column.Column {
	if e.Partition == nil {
		return nil
	}
	if found := e.Partition.Schema.Root.Child(n.Name); found != nil {
		return e.Partition.Columns[found.FirstLeaf]
	}
	return nil
}

// match is a field of a struct in a file, and its place in the table, which may be nil.
type match struct {
	stored *parquet.Column
	target *schema.Node
}

// match finds the place of each of the columns in a struct of the table, which may be nil.
func (m Mapping) match(columns []*parquet.Column, parent *schema.Node) []match {
	matches := make([]match, len(columns))
	byName, byID := map[string]*schema.Node{}, map[int]*schema.Node{}
	if parent != nil {
		for _, child := range parent.Children {
			switch m {
			case ByName:
				byName[schema.Fold(child.Name)] = child
			case ByPhysicalName:
				byName[schema.Fold(child.PhysicalName())] = child
			case ByID:
				byID[int(child.ID())] = child
			}
		}
	}
	for i, c := range columns {
		matches[i] = match{c, byName[schema.Fold(c.Name())]}
		if m == ByID && c.ID() != 0 {
			matches[i].target = byID[c.ID()]
		}
	}
	return matches
}

// deletedBefore counts the deleted rows among so many at the start of the file.
func (r *Reader) deletedBefore(rows int64) int64 {
	if r.deleted == nil || rows == 0 {
		return 0
	}
	return int64(r.deleted.Rank(uint64(rows - 1)))
}

// skipDeleted takes them out of a batch whose first row has the given number. It reuses and returns scratch.
func (r *Reader) skipDeleted(batch *column.Batch, first int64, scratch []uint32) []uint32 {
	if r.deleted == nil {
		return scratch
	}
	rows, deleted := scratch[:0], r.deleted.Iterator()
	for deleted.AdvanceIfNeeded(uint64(first)); deleted.HasNext() && deleted.PeekNext() < uint64(first)+uint64(batch.Rows()); {
		rows = append(rows, uint32(deleted.Next()-uint64(first)))
	}
	batch.Remove(rows)
	return rows
}
