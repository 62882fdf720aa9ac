package change

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/keyindex"
)

// holder is a file, with the live rows that it has of some keys.
type holder struct {
	table.Hiding
	matches []match
}

type match struct {
	// key is a place among the IDs that were searched for.
	key, row uint32
	order    int64
}

// find fills in the holder, whose rows are those that are deleted already.
func (h *holder) find(ctx context.Context, keys *table.Keys, ids []keyed.ID) error {
	return keys.Use(ctx, h.File, func(ix *keyindex.Index) error {
		h.Stored, h.matches = ix.Rows(), nil
		return ix.Find(ids, func(key int, e keyindex.Entry) {
			if !h.Rows.Contains(uint64(e.Row)) {
				h.matches = append(h.matches, match{uint32(key), e.Row, e.Order})
			}
		})
	})
}

// hide returns the file's vector with the matches that go, or false if none does.
func (h *holder) hide(goes func(match) bool) (table.Hiding, bool) {
	var rows []uint64
	for _, m := range h.matches {
		if goes(m) {
			rows = append(rows, uint64(m.row))
		}
	}
	if len(rows) == 0 {
		return h.Hiding, false
	}
	slices.Sort(rows)
	return table.Hiding{File: h.File, Rows: roaring64.Or(h.Rows, roaring64.BitmapOf(rows...)), Stored: h.Stored}, true
}

// search finds the live rows of some keys, and follows the table as other writers change it.
type search struct {
	table *table.Table
	key   keyed.Key
	ids   []keyed.ID
	// holders are those of the snapshot in, oldest first.
	in      *table.Snapshot
	holders []*holder
}

// moveTo looks only into the files that are new. In the others it passes over the rows that have been deleted since.
func (s *search) moveTo(ctx context.Context, now *table.Snapshot) error {
	before := map[string]*holder{}
	for _, h := range s.holders {
		before[h.File.Path] = h
	}
	s.in, s.holders = now, nil
	if now.Totals().Files == 0 {
		return nil
	}
	keys, err := s.table.Keys(s.key, now.Schema)
	if err != nil {
		return err
	}
	files := keys.Holders(now, s.ids)
	deleted, err := s.table.Vectors(ctx, files)
	if err != nil {
		return err
	}
	s.holders = make([]*holder, len(files))
	return table.InParallel(ctx, files, func(ctx context.Context, i int, f *table.File) error {
		h := &holder{Hiding: table.Hiding{File: f, Rows: deleted[i]}}
		s.holders[i] = h
		old := before[f.Path]
		if old == nil || !covers(h.Rows, old.Rows) {
			return h.find(ctx, keys, s.ids)
		}
		h.Stored, h.matches = old.Stored, slices.DeleteFunc(old.matches, func(m match) bool { return h.Rows.Contains(uint64(m.row)) })
		return nil
	})
}

// covers reports whether a file's vector has all the rows of an earlier one. After a restore it may not.
func covers(now, earlier *roaring64.Bitmap) bool {
	return now.AndCardinality(earlier) == earlier.GetCardinality()
}

// place is a row of a file.
type place struct {
	holder *holder
	row    uint32
}

// held returns the row of each key. Of several, which only another program can have written, it takes the newest.
func (s *search) held() ([]keyed.Held, []place) {
	held, places := make([]keyed.Held, len(s.ids)), make([]place, len(s.ids))
	for _, h := range s.holders {
		for _, m := range h.matches {
			if !held[m.key].Exists || m.order >= held[m.key].Order {
				held[m.key], places[m.key] = keyed.Held{Exists: true, Order: m.order}, place{h, m.row}
			}
		}
	}
	return held, places
}
