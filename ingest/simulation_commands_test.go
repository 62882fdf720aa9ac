package ingest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/optimize"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/reindex"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/restore"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/vacuum"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// command is what a person or another engine does to a table that exists.
type command struct {
	name string
	run  func(context.Context, *process, *table.Table, *deadletter.Table) error
}

var commands = []command{
	{"replay", replayLetters},
	{"optimize", optimizeAll},
	{"vacuum", vacuumBoth},
	{"vacuum", vacuumBoth},
	{"delete", deleteRows},
	{"delete", deleteRows},
	{"rebuild", rebuild},
	{"restore", restoreRecent},
	{"spark-alter", setProperty},
	{"spark-compact", compactForeign},
}

// runCommand starts a command, and now and then kills it early.
func (w *world) runCommand(random *rand.Rand, c command) *process {
	location := w.tableOf(shops[random.IntN(len(shops))])
	if c.name == "replay" || c.name == "vacuum" && random.IntN(2) == 0 {
		location = w.ownTable()
	}
	p := w.spawn(c.name, randomFaults, func(ctx context.Context, p *process) error {
		main, letters, err := p.open(ctx, location)
		if err != nil || !main.Snapshot().Exists() {
			return err
		}
		return c.run(ctx, p, main, letters)
	})
	if life := upTo(random, 3*time.Second); random.IntN(5) == 0 {
		w.running.Go(func() {
			time.Sleep(life)
			p.kill()
		})
	}
	return p
}

func vacuumBoth(ctx context.Context, p *process, main *table.Table, letters *deadletter.Table) error {
	_ = p.tidyIceberg(ctx, main, 3) // If the catalog fails, the files of its snapshots are spared.
	_, err := vacuum.Vacuum{}.OfLetters(letters).Run(ctx)
	if err == nil {
		_, err = vacuum.Vacuum{Table: main}.Run(ctx)
	}
	return err
}

func replayLetters(ctx context.Context, p *process, main *table.Table, letters *deadletter.Table) (err error) {
	c := p.config("decode.epoch_unit=ms")
	replay := deadletter.Replay{Policy: wiring.Policy(c, c.Pipelines[0])}
	replay.Policy.BufferSize = 2000
	if r := wiring.Route(main, table.Options{}, p.opener(c, wiring.Health(c, main.Logger()))); r != nil {
		replay.Route, replay.CheckRoute = r, r.Checker(ctx, len(shops), ledger.App, []string{topic})
	}
	replay.Layout, err = wiring.Layout(c, c.Pipelines[0], nil, nil)
	return cmp.Or(err, replay.Run(ctx, letters))
}

// restoreRecent goes back some versions. It may find that a vacuum or a purge has taken them.
func restoreRecent(ctx context.Context, p *process, main *table.Table, letters *deadletter.Table) error {
	if p.isRouted {
		return nil
	}
	p.mu.Lock()
	p.isRestored = true
	p.mu.Unlock()
	job := restore.Job{Table: main, Letters: letters, Version: max(main.Snapshot().Version-p.random("restore").Int64N(12), 0)}
	job.Describe = func(context.Context, []string) (*offsets.Metadata, error) { return p.metadata(), nil }
	job.Rules = func(stored string) (string, error) { return stored, nil }
	done, err := job.Run(ctx)
	p.note("restores version %d: %+v, %v", job.Version, done, err)
	if fault.IsPermanent(err) {
		return nil
	}
	return err
}

func optimizeAll(ctx context.Context, _ *process, main *table.Table, _ *deadletter.Table) error {
	_, _, err := optimize.Job{RoundSize: 8000}.Run(ctx, main, main.Snapshot().Files())
	return err
}

// deleteRows deletes a run of records, and may purge them.
func deleteRows(ctx context.Context, p *process, main *table.Table, letters *deadletter.Table) error {
	random := p.random("delete")
	first, end := p.beginDeletion(random)
	condition, stored := fmt.Sprintf("seq >= %d AND seq < %d", first, end), main.Snapshot().Apps
	matching := func(s *schema.Schema) (*filter.Filter, error) { return filter.Compile(condition, s) }
	if _, err := (deletion.Deletion{Where: matching, RoundSize: 4000}).Run(ctx, main); err != nil {
		return err
	}
	gone := p.endDeletion(first, end, main.Location(), stored)
	if random.IntN(2) == 0 {
		return nil
	}

	before, err := p.store(main.Location()).List(ctx, "", "")
	if err != nil {
		return err
	}
	where, err := filter.Compile(condition, main.Schema())
	if err == nil {
		_, err = vacuum.Vacuum{Table: main, Release: func(ctx context.Context) error { return p.tidyIceberg(ctx, main, 1) }}.Purge(ctx, where)
	}
	if errors.Is(err, vacuum.ErrPublished) { // It has said that it is not done.
		return nil
	}
	if err == nil {
		_, err = vacuum.Vacuum{}.OfLetters(letters).Purge(ctx, filter.All)
	}
	if err != nil {
		return err
	}
	return p.checkPurged(ctx, main.Location(), before, gone)
}

func (w *world) beginDeletion(random *rand.Rand) (first, end int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	first = random.IntN(len(w.records) + 1)
	end = min(first+1+random.IntN(30), len(w.records))
	for seq := first; seq < end; seq++ {
		w.records[seq].deleting = max(w.records[seq].deleting, begun)
	}
	return first, end
}

// endDeletion returns the records that were rows when the deletion began, and so must be gone for good.
func (w *world) endDeletion(first, end int, location string, stored txn.AppVersions) (gone []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for seq := first; seq < end; seq++ {
		if r := &w.records[seq]; r.fate == asRow && w.tableOf(r.shop) == location && r.offset <= ledger.Last(stored, r.partition) {
			r.deleting, gone = done, append(gone, seq)
		}
	}
	return gone
}

// checkPurged fails if one of the files that were there before a purge still holds a deleted record.
func (w *world) checkPurged(ctx context.Context, location string, before []fs.FileInfo, gone []int) error {
	for _, file := range before {
		data, err := w.store(location).Get(ctx, file.Name())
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
			if rows[seq] > 0 && !w.mayBeRestored() {
				return fmt.Errorf("%s holds record %d after its purge", file.Name(), seq)
			}
		}
	}
	return nil
}

// rebuild changes the index, or the type of a column in a way that suits every record.
func rebuild(ctx context.Context, p *process, main *table.Table, _ *deadletter.Table) (err error) {
	if random := p.random("rebuild"); random.IntN(2) == 0 || p.isRouted {
		columns := []qbeast.Columns{{{Name: "price"}, {Name: "seq"}}, {{Name: "at"}}}[random.IntN(2)]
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

// foreignCommit commits as an engine that knows nothing of Qbeast.
func foreignCommit(ctx context.Context, s store.Store, prepare func(store.Store, *txn.Snapshot) (*txn.Transaction, error)) error {
	log, err := txn.Open(ctx, s)
	if err != nil || log.Snapshot().Version < 0 {
		return err
	}
	_, err = log.Commit(ctx, func(snapshot *txn.Snapshot) (*txn.Transaction, error) { return prepare(s, snapshot) })
	return err
}

func setProperty(ctx context.Context, _ *process, main *table.Table, _ *deadletter.Table) error {
	return foreignCommit(ctx, main.Store(), func(_ store.Store, snapshot *txn.Snapshot) (*txn.Transaction, error) {
		metadata := *snapshot.Metadata
		metadata.Configuration = maps.Clone(metadata.Configuration)
		metadata.Configuration["owner"] = fmt.Sprint(chance.ID())
		return &txn.Transaction{
			Operation: "SET TBLPROPERTIES", Metadata: &metadata,
			Advances: []txn.Advance{{AppID: "spark", From: snapshot.AppVersions().Of("spark"), To: snapshot.Version}},
		}, nil
	})
}

// compactForeign replaces a file with a copy that has no tags.
func compactForeign(ctx context.Context, _ *process, main *table.Table, _ *deadletter.Table) error {
	errEmpty := errors.New("there is no file")
	err := foreignCommit(ctx, main.Store(), func(s store.Store, snapshot *txn.Snapshot) (*txn.Transaction, error) {
		var old *txn.Add
		for add := range snapshot.Files() {
			if old == nil || add.Path < old.Path {
				old = add
			}
		}
		if old == nil {
			return nil, errEmpty
		}
		data, err := s.Get(ctx, txn.DecodePath(old.Path))
		if err != nil {
			return nil, err
		}
		copied := &txn.Add{Path: fmt.Sprintf("part-%d.parquet", chance.ID()), Size: old.Size, Stats: old.Stats, PartitionValues: old.PartitionValues, ModificationTime: time.Now().UnixMilli()}
		copied.DeletionVector = old.DeletionVector
		return &txn.Transaction{Operation: "OPTIMIZE", Adds: []*txn.Add{copied}, Replaces: []*txn.Add{old}, Rearranges: true}, s.Put(ctx, copied.Path, data)
	})
	if errors.Is(err, errEmpty) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
