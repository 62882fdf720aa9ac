package table

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletionvector"
)

const (
	// cachedVectorBytes holds the vectors of a hundred million rows, however many are deleted.
	cachedVectorBytes = 16 << 20
	parallelFetches   = 16
)

// vectorCache keeps the latest deletion vector of data files, since each flush of a keyed table adds to the last one's.
type vectorCache struct {
	mu     sync.Mutex
	size   uint64
	byPath map[string]cachedVector
}

type cachedVector struct {
	id   string
	rows *roaring64.Bitmap
}

func (v cachedVector) size() uint64 {
	const overhead = 256
	if v.rows == nil {
		return 0
	}
	return v.rows.GetSizeInBytes() + overhead
}

func (c *vectorCache) get(f *File) *roaring64.Bitmap {
	if f.DeletionVector == nil {
		return roaring64.New()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if cached := c.byPath[f.Path]; cached.id == f.DeletionVector.ID() {
		return cached.rows
	}
	return nil
}

func (c *vectorCache) put(f *File, rows *roaring64.Bitmap) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, next := c.byPath[f.Path], cachedVector{f.DeletionVector.ID(), rows}
	if old.rows != nil && old.rows.GetCardinality() > rows.GetCardinality() {
		return // A rewrite has looked back at an earlier one.
	}
	if c.size -= old.size(); c.byPath == nil || c.size > cachedVectorBytes {
		c.byPath, c.size = map[string]cachedVector{}, 0
	}
	c.byPath[f.Path], c.size = next, c.size+next.size()
}

// forget is for a file that has left the table.
func (c *vectorCache) forget(f *File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size -= c.byPath[f.Path].size()
	delete(c.byPath, f.Path)
}

// Vectors returns the deleted rows of each file, which must not be changed. The vectors of one commit take one request.
func (t *Table) Vectors(ctx context.Context, files []*File) ([]*roaring64.Bitmap, error) {
	vectors, missing, paths := make([]*roaring64.Bitmap, len(files)), map[string][]int{}, []string(nil)
	for i, f := range files {
		if vectors[i] = t.vectors.get(f); vectors[i] == nil {
			path, _ := deletionvector.Path(f.DeletionVector) // Reading it reports what is wrong.
			if missing[path] = append(missing[path], i); len(missing[path]) == 1 {
				paths = append(paths, path)
			}
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for _, path := range paths {
		group.Go(func() (err error) {
			first, end := int64(math.MaxInt64), int64(0)
			for _, i := range missing[path] {
				from, to := deletionvector.Span(files[i].DeletionVector)
				first, end = min(first, from), max(end, to)
			}
			readAt := t.readingAhead(ctx, first, end)
			for _, i := range missing[path] {
				if vectors[i], err = deletionvector.Read(files[i].DeletionVector, readAt); err != nil {
					return t.fileError(ctx, files[i], err)
				}
				t.vectors.put(files[i], vectors[i])
			}
			return nil
		})
	}
	return vectors, group.Wait()
}

// readingAhead reads the bytes of one file from first up to end in one request, unless they are many.
func (t *Table) readingAhead(ctx context.Context, first, end int64) deletionvector.ReadAt {
	var data []byte
	return func(path string, p []byte, offset int64) error {
		if end-first > wholeFileBytes {
			return t.readVector(ctx, path, p, offset)
		}
		if data == nil {
			data = make([]byte, end-first)
			if err := t.readVector(ctx, path, data, first); err != nil {
				return err
			}
		}
		copy(p, data[offset-first:])
		return nil
	}
}

func (t *Table) readVector(ctx context.Context, path string, p []byte, offset int64) error {
	name, err := t.ObjectName(path)
	if err != nil {
		return err
	}
	return t.store.ReadAt(ctx, name, p, offset)
}

// Hiding is all the rows that a file's deletion vector is to have.
type Hiding struct {
	// File is one of the table's, or one of the draft's own.
	File *File
	Rows *roaring64.Bitmap
	// Stored counts the file's rows, deleted ones too.
	Stored int64
}

// Preview returns the file as it would be read.
func (h Hiding) Preview() *File { return h.File.WithVector(deletionvector.Inline(h.Rows), h.Stored) }

// hidden is the deletion vectors of a draft.
type hidden struct {
	hidings []Hiding
	// files has the file of each hiding with its new vector, and upload names the object that holds those.
	files  []*File
	upload string
}

// Hidings returns those that [Draft.Hide] was last given.
func (d *Draft) Hidings() []Hiding { return d.hidden.hidings }

// Hide has the commit give files new deletion vectors, in place of those of an earlier call. They take one upload.
// The commit fails with [txn.ErrConflict] if another writer has changed one of the table's files.
func (d *Draft) Hide(ctx context.Context, hidings []Hiding) error {
	if slices.EqualFunc(hidings, d.hidden.hidings, func(a, b Hiding) bool { return a.File == b.File && a.Rows.Equals(b.Rows) }) {
		return nil
	}
	if old := d.hidden.upload; old != "" {
		_ = d.Table.store.Delete(ctx, old) // Otherwise a vacuum takes it.
	}
	d.hidden = hidden{hidings: hidings}
	if len(hidings) == 0 {
		return nil
	}
	upload := deletionvector.NewFile()
	for _, h := range hidings {
		d.hidden.files = append(d.hidden.files, h.File.WithVector(upload.Add(h.Rows), h.Stored))
	}
	d.hidden.upload = upload.Name()
	return d.Put(ctx, upload.Name(), upload.Bytes())
}

// withHidden returns the files that the commit adds, and those of the table that it gives new vectors.
func (d *Draft) withHidden() (adds, replaced []*File) {
	adds = slices.Clone(d.files)
	for i, h := range d.hidden.hidings {
		if own := slices.Index(d.files, h.File); own >= 0 {
			adds[own] = d.hidden.files[i]
		} else {
			adds, replaced = append(adds, d.hidden.files[i]), append(replaced, h.File)
		}
	}
	return adds, replaced
}

// cacheVectors is for a draft that has been committed.
func (d *Draft) cacheVectors() {
	for i, h := range d.hidden.hidings {
		d.Table.vectors.put(d.hidden.files[i], h.Rows)
	}
}
