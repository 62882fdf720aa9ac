package change

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/keyindex"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// patientCarries is how often a rewrite chases the flushes of a keyed table before it asks them to wait.
const patientCarries = 8

// carriesDeletions is for a change that replaces files. Each flush of a keyed
// table deletes rows from those, so it would otherwise lose every race.
type carriesDeletions struct{}

// CatchUp implements [table.Patient].
func (carriesDeletions) CatchUp(ctx context.Context, d *table.Draft) error {
	started := time.Now()
	now, err := d.Table.Refresh(ctx)
	if err == nil {
		_, err = carry(ctx, d, now)
	}
	if err != nil || d.CatchUps%patientCarries != 0 {
		return err
	}
	return PauseAppends.briefly(ctx, d.Table, 4*time.Since(started))
}

// carry hides, in a draft's own files, the rows that have been deleted from its sources since it read them.
// It finds them by their keys, and counts those that the draft does not have.
func carry(ctx context.Context, d *table.Draft, now *table.Snapshot) (absent int, _ error) {
	if err := now.CheckCurrent(d.Sources); err != nil || now.CheckHas(d.Sources) == nil {
		return 0, err
	}
	current := make([]*table.File, len(d.Sources))
	for i, f := range d.Sources {
		current[i] = now.Current(f)
	}
	ids, err := deletedSince(ctx, d, now, current)
	if err != nil {
		return 0, err
	}
	keys, err := d.Table.Keys(now.Key, d.Schema)
	if err != nil {
		return 0, err
	}
	files, hidden := d.Files(), map[*table.File]*roaring64.Bitmap{}
	for _, h := range d.Hidings() {
		hidden[h.File] = h.Rows
	}
	holders := make([]holder, len(files))
	err = table.InParallel(ctx, files, func(ctx context.Context, i int, f *table.File) error {
		if holders[i].File, holders[i].Rows = f, hidden[f]; hidden[f] == nil {
			holders[i].Rows = roaring64.New()
		}
		return holders[i].find(ctx, keys, ids)
	})
	if err != nil {
		return 0, err
	}
	var hidings []table.Hiding
	isFound, absent := make([]bool, len(ids)), len(ids)
	for _, h := range holders {
		for _, m := range h.matches {
			if isFound[m.key] {
				return 0, errAmbiguous
			}
			isFound[m.key], absent = true, absent-1
		}
		if hiding, _ := h.hide(func(match) bool { return true }); !hiding.Rows.IsEmpty() {
			hidings = append(hidings, hiding)
		}
	}
	d.Sources = current
	return absent, d.Hide(ctx, hidings)
}

var errAmbiguous = fmt.Errorf("%w: rows were deleted that their keys do not tell apart", txn.ErrConflict)

// deletedSince returns, in order, the keys of the rows that are live in a draft's sources and not in their current versions.
func deletedSince(ctx context.Context, d *table.Draft, now *table.Snapshot, current []*table.File) ([]keyed.ID, error) {
	keys, err := d.Table.Keys(now.Key, now.Schema)
	if err != nil {
		return nil, err
	}
	before, err := d.Table.Vectors(ctx, d.Sources)
	if err != nil {
		return nil, err
	}
	after, err := d.Table.Vectors(ctx, current)
	if err != nil {
		return nil, err
	}
	found := make([][]keyed.ID, len(current))
	err = table.InParallel(ctx, current, func(ctx context.Context, i int, f *table.File) error {
		if !covers(after[i], before[i]) {
			return fmt.Errorf("%w: rows of %q were restored", txn.ErrConflict, f.Path)
		}
		rows := roaring64.AndNot(after[i], before[i]).ToArray()
		if len(rows) == 0 {
			return nil
		}
		err := keys.Use(ctx, f, func(ix *keyindex.Index) (err error) {
			found[i], err = ix.KeysOf(rows)
			return err
		})
		if err == nil && len(found[i]) != len(rows) {
			return errAmbiguous
		}
		return err
	})
	ids := slices.Concat(found...)
	slices.SortFunc(ids, keyed.ID.Compare)
	return slices.Compact(ids), err
}
