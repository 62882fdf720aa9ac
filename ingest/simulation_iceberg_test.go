package ingest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg/icebergtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/publish"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// icebergSide is that of a world whose tables are published.
type icebergSide struct {
	// settings are given to the processes that start after since.
	settings []string
	since    time.Time
	// catalog is nil if the tables are published by path.
	catalog *icebergtest.Catalog

	mu       sync.Mutex
	archives map[string]*archive
}

// archive is a table's store as it would be if nothing were deleted.
type archive struct {
	*storetest.Memory
	deleted storetest.Memory
	reader  icebergtest.Reader
}

func (a *archive) Get(ctx context.Context, name string) ([]byte, error) {
	if data, err := a.deleted.Get(ctx, name); err == nil {
		return data, nil
	}
	return a.Memory.Get(ctx, name)
}

// chooseIceberg has a third of the worlds publish their tables, some only from the middle of the storm on.
func (w *world) chooseIceberg() {
	random := w.throw("iceberg")
	if random.IntN(3) > 0 {
		return
	}
	side := &icebergSide{archives: map[string]*archive{}, settings: []string{"iceberg.enabled=true", fmt.Sprint("iceberg.max_snapshots=", 2+random.IntN(20))}}
	if kind := []string{"", "rest", "glue"}[random.IntN(3)]; kind != "" {
		side.catalog = &icebergtest.Catalog{Stores: func(location string) store.Store { return w.store(location) }}
		side.settings = append(side.settings, "catalog.type="+kind, "catalog.uri=http://127.0.0.1", "iceberg.name=lake."+path.Base(w.template()),
			"s3.region=simulated", "s3.access_key_id=key", "s3.secret_access_key=secret")
	}
	if random.IntN(4) == 0 {
		side.since = time.Now().Add(upTo(random, 30*time.Second))
	}
	w.iceberg = side
	w.history.note("world", "publishes with %q", side.settings)
}

func (w *world) icebergSettings() []string {
	if w.iceberg == nil || time.Now().Before(w.iceberg.since) {
		return nil
	}
	return w.iceberg.settings
}

// RoundTrip is a process's way to the catalog, which fails, stalls, drops its answers, and acts on requests that were given up.
func (p *process) RoundTrip(r *http.Request) (*http.Response, error) {
	purpose := fmt.Sprint("catalog ", r.Method, " ", r.URL.Path, r.Header.Get("X-Amz-Target"))
	body, err := io.ReadAll(r.Body)
	if err != nil || !p.awake(purpose) || r.Context().Err() != nil {
		return nil, errInjected
	}
	serve := func() (*http.Response, error) {
		request := r.Clone(r.Context())
		request.Body = io.NopCloser(bytes.NewReader(body))
		return p.iceberg.catalog.RoundTrip(request)
	}
	random := p.random(purpose)
	roll, delay := random.IntN(100), upTo(random, 30*time.Millisecond)
	if strings.HasPrefix(p.name, "healthy") || strings.HasPrefix(p.name, "judge") {
		roll = 100
	}
	p.note("%s: rolls %d", purpose, roll)
	switch {
	case roll < 2:
		delay = time.Minute // It times out.
	case roll < 4:
		delay = upTo(random, 10*time.Second)
	}
	switch {
	case !retry.Sleep(r.Context(), delay):
		return nil, r.Context().Err()
	case roll < 4 || roll >= 22:
		return serve()
	case roll < 10:
		return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody, Request: r}, nil
	case roll < 16:
		delay = 0
	default:
		delay = upTo(random, 5*time.Second)
	}
	p.running.Go(func() {
		time.Sleep(delay + 1)
		if answer, err := serve(); err == nil {
			answer.Body.Close()
		}
	})
	time.Sleep(2 * time.Nanosecond)
	return nil, errInjected
}

// publisher is a command's. It is nil if the table is not published.
func (p *process) publisher(t *table.Table) *publish.Publisher {
	if p.icebergSettings() == nil || p.isRouted && t.Location() == p.ownTable() {
		return nil
	}
	c := p.config()
	settings := c.Pipelines[0].Iceberg
	settings.Name = strings.Replace(settings.Name, "{shop}", path.Base(t.Location()), 1)
	publishers, err := wiring.NewIceberg(c, settings, p)
	if err != nil {
		p.t.Error(err)
	}
	return publishers.Publisher(t, nil)
}

// tidyIceberg is what a vacuum and a purge do first. It fails the test only for what waiting would not mend.
func (p *process) tidyIceberg(ctx context.Context, t *table.Table, keep int) (err error) {
	if publisher := p.publisher(t); publisher != nil {
		err = publisher.Tidy(ctx, keep)
	}
	if fault.IsPermanent(err) && ctx.Err() == nil {
		p.t.Errorf("%s: %v", p.name, err)
	}
	return err
}

// archiveOf must be called with the side's mutex.
func (s *icebergSide) archiveOf(live *storetest.Memory) *archive {
	if s.archives[live.Name] == nil {
		a := &archive{Memory: live, deleted: storetest.Memory{Name: live.Name}}
		a.reader.Store, s.archives[live.Name] = a, a
	}
	return s.archives[live.Name]
}

// metadataFiles returns all that a table has had, the current one last.
func (s *icebergSide) metadataFiles(ctx context.Context, a *archive) (uris []string) {
	if s.catalog != nil {
		return s.catalog.Files("lake." + path.Base(a.Name))
	}
	for {
		name := fmt.Sprintf("metadata/v%d.metadata.json", len(uris)+1)
		if _, err := a.Get(ctx, name); err != nil {
			return uris
		}
		uris = append(uris, iceberg.Files{Store: a}.URI(name))
	}
}

// checkIcebergKeeps archives what is about to be deleted, and fails the test if a kept snapshot needs it.
func (p *process) checkIcebergKeeps(ctx context.Context, call storetest.Call, live *storetest.Memory) {
	if p.iceberg == nil || call.Op != storetest.Delete {
		return
	}
	p.iceberg.mu.Lock()
	defer p.iceberg.mu.Unlock()
	a, ctx := p.iceberg.archiveOf(live), context.WithoutCancel(ctx)
	if data, err := live.Get(ctx, call.Name); err == nil {
		_ = a.deleted.Create(ctx, call.Name, data) // A stale writer may have made that name again. The first is the one that counted.
	}
	if err := p.iceberg.checkKept(ctx, a, call.Name); err != nil {
		p.t.Errorf("%s deletes %s of %s: %v", p.name, call.Name, live.Name, err)
	}
}

// checkKept fails if a kept snapshot needs a file that is gone, or the one that is going.
func (s *icebergSide) checkKept(ctx context.Context, a *archive, going string) error {
	files := s.metadataFiles(ctx, a)
	if len(files) == 0 {
		return nil
	}
	head, err := iceberg.Files{Store: a}.ReadMetadata(ctx, files[len(files)-1])
	for i := 0; err == nil && i < len(head.Snapshots); i++ {
		var contents icebergtest.Contents
		contents, err = a.reader.Read(ctx, head.Snapshots[i])
		for _, name := range contents.Needed {
			if name == going || a.ReadAt(ctx, name, make([]byte, 1), 0) != nil {
				return fmt.Errorf("the snapshot of version %d needs %s", head.Snapshots[i].Version(), name)
			}
		}
	}
	return err
}

// awaitIceberg gives a healthy replica time to publish each table as it is now.
func (p *process) awaitIceberg(ctx context.Context) error {
	if p.iceberg == nil {
		return nil
	}
	tables, err := p.tables(ctx)
	for i := 0; i < len(tables) && err == nil; i++ {
		var problems []string
		if problems, err = p.publisher(tables[i]).Verify(ctx, time.Minute); len(problems) > 0 {
			err = errors.New(problems[0])
		}
	}
	return err
}

// checkIceberg holds every snapshot that was ever committed against its Delta version.
func (p *process) checkIceberg(ctx context.Context) error {
	if p.iceberg == nil {
		return nil
	}
	tables, err := p.tables(ctx)
	p.iceberg.mu.Lock()
	defer p.iceberg.mu.Unlock()
	for i := 0; i < len(tables) && err == nil; i++ {
		a := p.iceberg.archiveOf(p.store(tables[i].Location()))
		err = cmp.Or(p.iceberg.checkKept(ctx, a, ""), p.checkSnapshots(ctx, a))
	}
	return err
}

// whole opens the Delta table with all of its history.
func (a *archive) whole(ctx context.Context) (*table.Table, error) {
	for folders := []string{""}; len(folders) > 0; folders = folders[1:] {
		objects, _ := a.List(ctx, folders[0], "")
		for _, o := range objects {
			if name := path.Join(folders[0], o.Name()); o.IsDir() {
				folders = append(folders, name)
			} else if data, err := a.Memory.Get(ctx, name); err == nil {
				_ = a.deleted.Create(ctx, name, data)
			}
		}
	}
	return table.OpenDelta(ctx, &a.deleted, table.Options{ReadOnly: true})
}

func (p *process) checkSnapshots(ctx context.Context, a *archive) error {
	delta, err := a.whole(ctx)
	if err != nil {
		return err
	}
	last, rows := iceberg.Snapshot{}, appendedRows{appended: map[int]int{}, leapt: map[int]int{}}
	for _, uri := range p.iceberg.metadataFiles(ctx, a) {
		m, err := iceberg.Files{Store: a}.ReadMetadata(ctx, uri)
		if err != nil {
			return err
		}
		for _, s := range m.Snapshots {
			if s.SequenceNumber <= last.SequenceNumber {
				continue
			}
			if s.ParentID != last.ID || s.Version() <= last.Version() {
				return fmt.Errorf("in %s, %+v follows %+v", uri, s, last)
			}
			if err := cmp.Or(a.reader.Compare(ctx, delta, m.Metadata, s), p.countAppended(ctx, a, delta, last.Version(), s, rows)); err != nil {
				return fmt.Errorf("%s: %w", uri, err)
			}
			last = s
		}
	}
	if p.keying != unkeyed || p.mayBeRestored() { // There, new rows come with deletions, or come again.
		return nil
	}
	live, err := countSeqs(delta.Scan(ctx, delta.Schema()))
	for seq := range p.records {
		if count := rows.appended[seq]; count > 1 || count == 0 && live[seq] > 0 && rows.leapt[seq] == 0 {
			return fmt.Errorf("record %d is in %d appends of %s", seq, count, a.Name)
		}
	}
	return err
}

// appendedRows counts each record in the appends, and in the other snapshots that cover several commits.
type appendedRows struct{ appended, leapt map[int]int }

func (p *process) countAppended(ctx context.Context, a *archive, delta *table.Table, before int64, s iceberg.Snapshot, rows appendedRows) error {
	counts := rows.appended
	if s.Operation() != iceberg.Append {
		var isLeap, hasChangedFiles bool
		for version := before + 1; version <= s.Version(); version++ {
			actions, _ := txn.ReadCommit(ctx, delta.Store(), version)
			addsRows := slices.ContainsFunc(actions, func(a txn.Action) bool { return a.Add != nil && a.Add.DataChange })
			isLeap = isLeap || addsRows && (version < s.Version() || hasChangedFiles)
			hasChangedFiles = hasChangedFiles || slices.ContainsFunc(actions, func(a txn.Action) bool { return a.Add != nil || a.Remove != nil })
		}
		if !isLeap {
			return nil
		}
		_, cleanedUp := txn.ReadCommit(ctx, a.Memory, 0)
		mayHideRows := before < 0 && p.keying != unkeyed // The first snapshot has the whole table, and an append has no position deletes.
		if apps := delta.Snapshot().Apps; !mayHideRows && cleanedUp == nil && apps.Of(table.VacuumApp) < 0 && apps.Of(table.PurgeApp) < 0 {
			return fmt.Errorf("version %d follows %d, though nothing was cleaned up", s.Version(), before)
		}
		counts = rows.leapt
	}
	contents, err := a.reader.Read(ctx, s)
	for _, name := range contents.Added {
		data, _ := a.Get(ctx, name)
		file, err := datafile.Open(bytes.NewReader(data), int64(len(data)), rowtest.Schema(p.t, "seq:long"))
		if err != nil {
			return err
		}
		seqs, err := countSeqs(file.Batches())
		if err != nil {
			return err
		}
		for seq, count := range seqs {
			counts[seq] += count
		}
	}
	return err
}
