package table

import (
	"sync"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// treeCache keeps the tree of each revision that a writer has asked for, so
// that a commit costs it only the blocks of the files that have changed.
type treeCache struct {
	mu    sync.Mutex
	trees map[int64]*qbeast.Tree
	// index and files are those of the snapshot that the trees describe.
	index *qbeast.Index
	files []*File
}

// of returns a copy of a revision's tree in a snapshot, or nil for the staging area.
func (c *treeCache) of(s *Snapshot, revision int64) *qbeast.Tree {
	if revision == qbeast.Staging {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.index != s.Index {
		c.index, c.trees = s.Index, map[int64]*qbeast.Tree{}
	}
	c.moveTo(s.indexed)
	if c.trees[revision] == nil {
		tree := qbeast.NewTree(len(s.Index.Revisions[revision].Transformers))
		for _, f := range s.indexed {
			if f.Revision == revision {
				tree.Add(f.Blocks())
			}
		}
		c.trees[revision] = tree
	}
	return c.trees[revision].Clone()
}

// moveTo walks the old list of files beside the new one.
func (c *treeCache) moveTo(files []*File) {
	old := c.files
	c.files = files
	for len(old)+len(files) > 0 {
		switch {
		case len(old) > 0 && len(files) > 0 && old[0] == files[0]:
			old, files = old[1:], files[1:]
		case len(files) == 0 || len(old) > 0 && ByAge(old[0], files[0]) <= 0:
			if tree := c.trees[old[0].Revision]; tree != nil {
				tree.Remove(old[0].Blocks())
			}
			old = old[1:]
		default:
			if tree := c.trees[files[0].Revision]; tree != nil {
				tree.Add(files[0].Blocks())
			}
			files = files[1:]
		}
	}
}
