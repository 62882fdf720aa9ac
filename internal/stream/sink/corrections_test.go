package sink_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/reindex"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/vacuum"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// deleting is how far the deleting of a record has come.
type deleting int

const (
	never deleting = iota
	// begun leaves the outcome open: the delete was killed, or the record may have come after it.
	begun
	done
)

// correction is a command on a table that exists.
type correction func(context.Context, *process, *table.Table, *deadletter.Table) error

var corrections = []correction{deleteRows, deleteRows, rebuild}

// correct starts a correction, and now and then kills it early.
func (w *world) correct(run correction) *process {
	p := w.spawn(randomFaults, func(ctx context.Context, p *process) error {
		main, letters, err := p.open(ctx)
		if err != nil || !main.Snapshot().Exists() {
			return err
		}
		return run(ctx, p, main, letters)
	})
	if life := w.upTo(3 * time.Second); w.intN(4) == 0 {
		w.running.Go(func() {
			time.Sleep(life)
			p.kill()
		})
	}
	return p
}

// deleteRows deletes a run of records, and may purge them.
func deleteRows(ctx context.Context, p *process, main *table.Table, letters *deadletter.Table) error {
	first, end := p.beginDeletion()
	condition, stored := fmt.Sprintf("seq >= %d AND seq < %d", first, end), main.Snapshot().Apps
	matching := func(s *schema.Schema) (*filter.Filter, error) { return filter.Compile(condition, s) }
	if _, err := (deletion.Deletion{Where: matching, RoundSize: 4000}).Run(ctx, main); err != nil {
		return err
	}
	gone := p.endDeletion(first, end, stored)
	if p.intN(2) == 0 {
		return nil
	}

	before, err := p.main.List(ctx, "", "")
	if err != nil {
		return err
	}
	where, err := filter.Compile(condition, main.Schema())
	if err == nil {
		_, err = vacuum.Vacuum{Table: main}.Purge(ctx, where)
	}
	if err == nil {
		_, err = vacuum.Vacuum{}.OfLetters(letters).Purge(ctx, filter.All)
	}
	if err != nil {
		return err
	}
	return p.checkPurged(ctx, before, gone)
}

func (w *world) beginDeletion() (first, end int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	first = w.random.IntN(len(w.records) + 1)
	end = min(first+1+w.random.IntN(30), len(w.records))
	for seq := first; seq < end; seq++ {
		w.records[seq].deleting = max(w.records[seq].deleting, begun)
	}
	return first, end
}

// endDeletion returns the records that were rows when the deletion began, and so must be gone for good.
func (w *world) endDeletion(first, end int, stored txn.AppVersions) (gone []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for seq := first; seq < end; seq++ {
		if r := &w.records[seq]; r.fate == asRow && r.offset <= ledger.Last(stored, r.partition) {
			r.deleting, gone = done, append(gone, seq)
		}
	}
	return gone
}

// checkPurged fails if one of the files that were there before a purge still holds a deleted record.
func (w *world) checkPurged(ctx context.Context, before []fs.FileInfo, gone []int) error {
	for _, file := range before {
		data, err := w.main.Get(ctx, file.Name())
		// The foreign writer's uploads have names that no vacuum claims.
		if err != nil || !strings.HasSuffix(file.Name(), ".parquet") || strings.HasPrefix(file.Name(), "part-") {
			continue
		}
		reader, err := datafile.Open(bytes.NewReader(data), int64(len(data)), rowtest.Schema(w.t, "seq:long"))
		if err != nil {
			return err
		}
		rows, err := countSeqs(reader.Batches())
		if err != nil {
			return err
		}
		for _, seq := range gone {
			if rows[seq] > 0 {
				return fmt.Errorf("%s holds record %d after its purge", file.Name(), seq)
			}
		}
	}
	return nil
}

// rebuild changes the index, or the type of a column in a way that suits every record.
func rebuild(ctx context.Context, p *process, main *table.Table, _ *deadletter.Table) (err error) {
	if p.intN(2) == 0 {
		columns := []qbeast.Columns{{{Name: "price"}, {Name: "seq"}}, {{Name: "at"}}}[p.intN(2)]
		_, err = reindex.Run(ctx, main, qbeast.Settings{Columns: columns}, change.Correction{})
		return err
	}
	to := schema.Type{Kind: schema.Long}
	if main.Schema().Root.Child("seq").Type.Kind == schema.Long {
		to.Kind = schema.Integer
	}
	if _, err = (alter.Job{Changes: []alter.Change{{Column: "seq", Type: &to}}}).Run(ctx, main); errors.Is(err, alter.ErrNoChange) {
		return nil
	}
	return err
}
