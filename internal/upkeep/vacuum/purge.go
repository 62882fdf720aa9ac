package vacuum

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// fencedUpload matches the uploads of writers that respect a purge's fence.
// Those of dead letters do so only in their main table.
var (
	fencedUpload  = regexp.MustCompile(`^(?:(?:staged-)?[0-9a-f-]{36}\.parquet|\.[A-Z2-7]{26}\.tmp)$`)
	lettersUpload = regexp.MustCompile(`^dead-\d+\.parquet$`)
)

// ErrPublished means that a purge has left some files, since an Iceberg table would break without them.
var ErrPublished = errors.New("some are in snapshots of an Iceberg table")

// Purged is what a purge did.
type Purged struct {
	Erased table.Totals
	// Spared are uploads that may hold a match, but that another program may be about to commit.
	Spared []string
}

// Purge erases at once the data files that are not in the table, removed or never
// committed, and that hold a row which passes where. Time travel to them ends.
func (v Vacuum) Purge(ctx context.Context, where *filter.Filter) (p Purged, _ error) {
	if v.Letters != nil && !v.DryRun { // A replay that was killed leaves its letters behind.
		if err := v.Letters.Settle(ctx); err != nil {
			return p, err
		}
	}
	if s, err := v.Table.Refresh(ctx); err != nil || !s.Exists() {
		return p, err
	}
	now, err := v.now(ctx)
	if err != nil {
		return p, err
	}
	found, err := v.findGarbage(ctx, now, true)
	if err != nil {
		return p, err
	}
	copies, err := v.copiesOf(ctx, found, where)
	if err != nil {
		return p, err
	}
	isOrphan := func(f txn.Expired) bool { _, ok := found.orphans[f.Name]; return ok }
	copies = slices.DeleteFunc(copies, func(f txn.Expired) bool {
		isFenced := fencedUpload.MatchString(path.Base(f.Name)) || v.Letters != nil && lettersUpload.MatchString(f.Name)
		isSpared := isOrphan(f) && !isFenced && found.orphans[f.Name] < table.OrphanAge
		if isSpared {
			p.Spared = append(p.Spared, f.Name)
		}
		return isSpared
	})
	var releaseErr error
	if v.Release != nil && len(copies) > 0 && !v.DryRun {
		releaseErr = v.Release(ctx)
	}
	var holder string
	if !v.DryRun {
		copies, holder, err = v.erasable(ctx, copies, now)
		if err != nil {
			return p, err
		}
	}
	p.Erased, err = v.erase(ctx, copies)
	switch {
	case err != nil || holder == "":
		return p, err
	case releaseErr != nil:
		return p, fmt.Errorf("%w, and cannot be expired: %w", ErrPublished, releaseErr)
	default:
		return p, fmt.Errorf("%w; give the settings that publish to %s/%s with --config, or delete that folder if nobody reads it", ErrPublished, v.Table.Location(), holder)
	}
}

// erasable returns the copies that are still garbage after a fence, and the folder of an Iceberg table that keeps some from going.
//
// An upload that was listed began before the fence. Either it is committed by then, or it never will be.
// And after the fence, no restore goes back to a version before it.
func (v Vacuum) erasable(ctx context.Context, copies []txn.Expired, now time.Time) (_ []txn.Expired, holder string, _ error) {
	if err := v.fence(ctx, "PURGE START", table.PurgeApp, func(purges int64) int64 { return max(purges, 0) + 1 }); err != nil {
		return nil, "", err
	}
	found, err := v.findGarbage(ctx, now, true)
	if err != nil {
		return nil, "", err
	}
	garbage := map[txn.Expired]bool{}
	for _, f := range found.files {
		garbage[f] = true
	}
	copies = slices.DeleteFunc(copies, func(f txn.Expired) bool { return !garbage[f] })
	if !found.hasIceberg {
		return copies, "", nil
	}
	return v.withoutNamed(ctx, copies)
}

// copiesOf returns the files that may hold a match.
func (v Vacuum) copiesOf(ctx context.Context, found garbage, where *filter.Filter) (copies []txn.Expired, _ error) {
	// A deletion vector holds no values.
	files := slices.DeleteFunc(slices.Clone(found.files), func(f txn.Expired) bool { return strings.HasPrefix(path.Base(f.Name), "deletion_vector_") })
	const atATime = 64
	var done int64
	for some := range slices.Chunk(files, atATime) {
		holds := make([]bool, len(some))
		err := table.InParallel(ctx, some, func(ctx context.Context, i int, f txn.Expired) error {
			holds[i] = mayHold(ctx, v.Table, &txn.Add{Path: (&url.URL{Path: f.Name}).EscapedPath(), Size: f.Size, PartitionValues: found.expired[f.Name]}, where)
			return ctx.Err()
		})
		if err != nil {
			return nil, err
		}
		for i, f := range some {
			if holds[i] {
				copies = append(copies, f)
			}
		}
		done += int64(len(some))
		if v.Searched != nil {
			v.Searched(done, int64(len(files)))
		}
	}
	return copies, nil
}

// mayHold says yes in any doubt: a file may be cut short, or have the columns that the table had before an alteration.
func mayHold(ctx context.Context, t *table.Table, add *txn.Add, where *filter.Filter) bool {
	if len(where.Columns()) == 0 {
		return where.MayMatch(where.Ranges(""))
	}
	rows := column.NewBatch(where.Schema())
	for part, err := range t.Read(ctx, &table.File{File: txn.Pack(add)}, rows.Schema) {
		if err != nil {
			return true
		}
		rows.Truncate(0)
		lacks := func(n *schema.Node) bool { return part.Schema.Find(n) == nil }
		if slices.ContainsFunc(where.Columns(), lacks) || rows.Append(part) != nil {
			return true
		}
		if matched, err := where.Match(rows, nil); err != nil || slices.Contains(matched, true) {
			return true
		}
	}
	return false
}
