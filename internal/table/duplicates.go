package table

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/keyindex"
)

// Duplicates are the live rows that must go for each key to have one.
type Duplicates struct {
	// Keys counts those that have several rows.
	Keys, Rows int64
	// Hidings have them by file, with the rows that were deleted before.
	Hidings []Hiding
}

// Duplicates keeps the row of a key that has the highest order, or with keepsFirst the lowest.
// On a tie, it goes by the age of the files and then by the rows' places.
func (t *Table) Duplicates(ctx context.Context, s *Snapshot, key keyed.Key, keepsFirst bool) (found Duplicates, _ error) {
	files := s.Files()
	if len(files) == 0 {
		return found, nil
	}
	keys, err := t.Keys(key, s.Schema)
	if err != nil {
		return found, err
	}
	deleted, err := t.Vectors(ctx, files)
	if err != nil {
		return found, err
	}
	err = keys.UseAll(ctx, files, func(indexes []*keyindex.Index) error {
		found = Duplicates{}
		losers := make([]roaring64.Bitmap, len(files))
		isLive := func(h keyindex.Holder) bool { return !deleted[h.Index].Contains(uint64(h.Row)) }
		err := keyindex.Repeats(indexes, isLive, func(same []keyindex.Holder) {
			best := same[0]
			for _, loser := range same[1:] {
				if keepsFirst == (loser.Order < best.Order) {
					best, loser = loser, best
				}
				losers[loser.Index].Add(uint64(loser.Row))
			}
			found.Keys, found.Rows = found.Keys+1, found.Rows+int64(len(same)-1)
		})
		for i, f := range files {
			if !losers[i].IsEmpty() {
				found.Hidings = append(found.Hidings, Hiding{f, roaring64.Or(&losers[i], deleted[i]), indexes[i].Rows()})
			}
		}
		return err
	})
	return found, err
}

// CheckUnique fails, and names the cure, if a key has several live rows.
func (t *Table) CheckUnique(ctx context.Context, s *Snapshot, key keyed.Key) error {
	found, err := t.Duplicates(ctx, s, key, false)
	if err != nil || found.Keys == 0 {
		return err
	}
	return fault.Usagef("the table has more than one row for %d of the values of the key %s, %d too many in all; keep one of each with 'qbeast-ingest deduplicate %s --key %s --order-by COLUMN'",
		found.Keys, key, found.Rows, t.Location(), key)
}
