package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/fieldid"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
)

// mostAtOnce bounds the snapshots of one publication, so that a long backlog shows progress.
const mostAtOnce = 25

// draft is a publication in the making. It changes the position's tree.
type draft struct {
	*Publisher
	publication
	// steps are those that made snapshots.
	steps   []step
	uploads []string
	// startsAfresh means that no earlier snapshot can stay.
	startsAfresh bool
}

// prepare writes the snapshots of the next few versions, and leaves them unsent. Versions that need none are passed at once.
func (p *Publisher) prepare(ctx context.Context) error {
	d := &draft{Publisher: p, publication: publication{to: p.at.delta}}
	if p.at.head != nil {
		d.next = p.at.head.Next()
	} else {
		d.next = iceberg.New(p.Files.Location())
		d.next.Properties[sourceProperty] = p.source()
	}
	err := d.build(ctx)
	if err == nil {
		err = d.checkFences(ctx)
	}
	switch d.added = len(d.steps); {
	case err != nil:
		p.Forget()
		d.discard(ctx)
	case d.added == 0:
		p.at.delta = d.to
	default:
		count := len(d.next.Snapshots) - d.added
		if !d.startsAfresh {
			count = min(count, p.expired(d.next, p.MaxSnapshots))
		}
		d.next.Expire(count)
		p.unsent = &d.publication
	}
	return err
}

func (d *draft) build(ctx context.Context) error {
	now := d.Table.Snapshot()
	if d.at.head != nil {
		if err := d.check(d.at.head); err != nil { // The Delta table may have been made anew.
			return err
		}
	}
	if d.at.tree == nil {
		d.at.tree, d.startsAfresh = d.Files.NewTree(), true
	}
	if d.to.shape == nil {
		s, err := d.leap(d.at.tree, now)
		if err != nil {
			return err
		}
		return d.take(ctx, s)
	}
	// The snapshot that readers have now outlives this publication.
	for d.to.version < now.Version && len(d.steps) < min(mostAtOnce, max(d.MaxSnapshots/2, 1)) {
		s, err := d.stepAfter(ctx, d.to, d.at.tree)
		if err != nil || s.to.shape != d.to.shape && len(d.steps) > 0 { // A publication has one layout.
			return err
		}
		if err := d.take(ctx, s); errors.Is(err, errUnfit) || errors.Is(err, fs.ErrNotExist) && !errors.Is(err, iceberg.ErrDamaged) {
			return fmt.Errorf("%w: version %d: %w", errGap, s.to.version, err) // A later version may be without that file.
		} else if err != nil {
			return err
		}
	}
	return nil
}

// take adds the snapshot of a step, if it changes anything that Iceberg knows of.
func (d *draft) take(ctx context.Context, s step) (err error) {
	d.to = s.to
	shift, hadSnapshot := iceberg.Same, d.next.Current() != nil
	if s.to.layout == nil {
		if shift, err = d.lay(ctx, s.to.shape); err != nil {
			return err
		}
	}
	if shift == iceberg.Broken {
		for uri := range d.at.tree.Paths() {
			if _, isCovered := s.files[uri]; !isCovered {
				return fmt.Errorf("%w: version %d gives the columns of older files another meaning", errGap, s.to.version)
			}
		}
		d.at.tree, d.startsAfresh = d.Files.NewTree(), true
	}
	isFresh := d.startsAfresh && len(d.steps) == 0
	changes := s.changes(d.at.tree)
	if len(changes) == 0 && shift == iceberg.Same && !isFresh {
		return nil
	}
	operation := s.operation(d.at.tree, changes)
	if isFresh && hadSnapshot {
		operation = iceberg.Overwrite
	}
	w := d.at.tree.Begin(d.next, s.to.layout, s.to.version)
	defer func() { d.uploads = append(d.uploads, w.Close()...) }()
	if err := d.write(ctx, w, s, changes, isFresh); err != nil {
		return err
	}
	snapshot, err := w.Finish(ctx, operation)
	d.next.Add(snapshot)
	d.steps = append(d.steps, s)
	return err
}

// lay makes a shape the Iceberg table's. Its field IDs are in the Delta log first, so that no writer gives them to other fields.
func (d *draft) lay(ctx context.Context, s *shape) (shift iceberg.Shift, err error) {
	published, _ := fieldid.Parse(d.next.Properties[idsProperty]) // Other IDs only make the layout a broken one.
	recorded, err := d.Table.Snapshot().FieldIDs()
	if err != nil {
		return 0, err
	}
	known, _ := recorded.Join(published)
	numbered, ids := known.Number(s.columns)
	if d.RecordsIDs && (recorded == nil || len(ids) > len(recorded)) {
		if _, err := d.Table.Commit(ctx, change.NumberFields{Schema: s.columns, Known: published}); err != nil {
			return 0, fmt.Errorf("recording the field IDs in the Delta log: %w", err)
		}
		if recorded, err = d.Table.Snapshot().FieldIDs(); err != nil {
			return 0, err
		}
		numbered, ids = recorded.Number(s.columns)
	}
	d.next.Properties[idsProperty] = ids.String()
	s.layout, shift, err = d.next.SetLayout(numbered, s.partitions)
	return shift, err
}

func (d *draft) checkFences(ctx context.Context) error {
	if len(d.steps) == 0 {
		return nil
	}
	now, err := d.Table.Refresh(ctx)
	if i := slices.IndexFunc(d.steps, func(s step) bool { return s.mayHaveLostFiles(now) }); i >= 0 && err == nil {
		return fmt.Errorf("%w: files of version %d may have been vacuumed or purged", errGap, d.steps[i].to.version)
	}
	return err
}

// discard deletes what will never be committed. A sweep takes what this cannot in a moment.
func (d *draft) discard(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = d.Files.Delete(ctx, d.uploads)
}

// write gives a snapshot the changes of a step.
func (d *draft) write(ctx context.Context, w *iceberg.Writer, s step, changes []string, isFresh bool) error {
	var irregular []string
	for some := range slices.Chunk(changes, iceberg.RequestsAtOnce) {
		files := make([]described, len(some))
		var reads errgroup.Group
		for i, uri := range some {
			if f := s.files[uri]; f != nil {
				reads.Go(func() (err error) {
					add := f.Add()
					files[i], err = d.describe(ctx, s.to.shape, uri, add, !d.at.tree.Has(uri) && needsLook(s.to.shape, add, isFresh))
					return err
				})
			}
		}
		err := reads.Wait()
		for i := 0; i < len(some) && err == nil; i++ {
			f, add := files[i], s.files[some[i]]
			w.Remove(iceberg.Deletes, some[i])
			if add == nil {
				w.Remove(iceberg.Rows, some[i])
			} else if !d.at.tree.Has(some[i]) {
				err = w.Add(ctx, f.DataFile)
			}
			if f.hidden != nil && err == nil {
				err = w.AddDeletes(ctx, f.DataFile, add.DeletionVector.ID(), f.hidden)
			}
			if f.irregular != "" {
				irregular = append(irregular, f.irregular)
			}
		}
		if err != nil {
			return err
		}
	}
	if len(irregular) > 0 {
		d.Table.Logger().Warn("some files are not as Iceberg's specification wants them, though its main readers take them; "+d.howToRewrite(),
			"files", len(irregular), "example", irregular[0])
	}
	return nil
}
