package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/verify"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// produced is what the model knows of a record.
type produced struct {
	partition offsets.Partition
	offset    int64
	// at is the time that it holds, which is never after it was produced.
	at       time.Time
	shop     string
	fate     fate
	deleting deleting
}

// fate is where a record must end, unless it is deleted or expires.
type fate int

const (
	asRow fate = iota
	asLetter
	// asEither is a dead letter that a replay, with other settings, makes a row.
	asEither
)

// deleting is how far the deleting of a record has come.
type deleting int

const (
	never deleting = iota
	// begun leaves the outcome open: the delete was killed, or the record may have come after it.
	begun
	done
)

func (w *world) mayBeRestored() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.isRestored
}

// checkDeletion fails the test if a commit is deleted while the table must still keep it: until a later one is past the retention.
func (p *process) checkDeletion(ctx context.Context, call storetest.Call, s *storetest.Memory) {
	if call.Op != storetest.Delete || !strings.HasPrefix(call.Name, "_delta_log/") || strings.HasSuffix(s.Location(), "_dead_letters") {
		return
	}
	later, _ := s.List(ctx, "_delta_log", path.Base(call.Name))
	if !slices.ContainsFunc(later, func(o fs.FileInfo) bool { return p.trueTime().Sub(o.ModTime()) >= p.logRetention }) {
		p.t.Errorf("%s deletes %s of %s too early", p.name, call.Name, s.Location())
	}
}

// caughtUp reports whether the table has an offset for everything in the log, even for gaps at its end.
func (w *world) caughtUp(stored txn.AppVersions) bool {
	return goal(w.metadata().Extents).isMet(func(p offsets.Partition) int64 { return ledger.Last(stored, p) })
}

// settle has one healthy replica catch up and index everything, and then holds the tables against the model.
func (w *world) settle() {
	if w.iceberg != nil {
		time.Sleep(time.Until(w.iceberg.since))
	}
	healthy := w.spawn("healthy", noFaults, replica())
	<-w.spawn("judge", noFaults, func(ctx context.Context, p *process) error {
		err := cmp.Or(p.awaitRest(ctx), p.awaitIceberg(ctx))
		// What is past its grace by now must go at the next pass, which a dead correction's pause can delay.
		overdue := w.trueTime().Add(-w.maxAge*11/10 - time.Second)
		if w.maxAge > 0 {
			time.Sleep(30 * time.Second)
		}
		healthy.kill()
		<-healthy.done
		if err := cmp.Or(err, p.checkIceberg(ctx)); err != nil {
			return err
		}
		if w.keying != unkeyed {
			return p.checkKeys(ctx)
		}
		return p.check(ctx, overdue)
	}).done
}

// tables opens those that get rows, and exist.
func (p *process) tables(ctx context.Context) (all []*table.Table, _ error) {
	for _, shop := range shops {
		t, _, err := p.open(ctx, p.tableOf(shop))
		if err != nil {
			return nil, err
		}
		if t.Snapshot().Exists() && (p.isRouted || len(all) == 0) {
			all = append(all, t)
		}
	}
	return all, nil
}

func (p *process) awaitRest(ctx context.Context) error {
	own, letters, err := p.open(ctx, p.ownTable())
	for deadline := time.Now().Add(10 * time.Minute); err == nil && time.Now().Before(deadline); {
		time.Sleep(5*time.Second + upTo(p.random("wait"), time.Second))
		var unpublished map[int64][]txn.Advance
		unpublished, err = letters.Unpublished(ctx)
		const replay = "qbeast-ingest/replay"
		stored := own.Snapshot().Apps
		isReplayed := stored.Of(replay) == letters.Snapshot().Apps.Of(replay) && stored.Of("qbeast-ingest/route/accepted") == stored.Of("qbeast-ingest/route/delivered")
		if len(unpublished) > 0 || !isReplayed || !p.caughtUp(stored) {
			continue
		}
		tables, err := p.tables(ctx)
		if !slices.ContainsFunc(tables, func(t *table.Table) bool { return t.Snapshot().Staged.Files > 0 }) {
			return err
		}
	}
	return cmp.Or(err, errors.New("a healthy replica does not catch up"))
}

// countRows verifies each table, and counts the rows of each record in them all.
func (p *process) countRows(ctx context.Context) (map[int]int, error) {
	tables, err := p.tables(ctx)
	all := map[int]int{}
	for _, t := range tables {
		rows, err := countSeqs(t.Scan(ctx, t.Schema()))
		faults, verifyErr := verify.Table(ctx, t, verify.Options{})
		if err := cmp.Or(err, verifyErr); err != nil || len(faults) > 0 {
			return nil, fmt.Errorf("%s has the faults %v: %w", t.Location(), faults, err)
		}
		for seq, count := range rows {
			all[seq] += count
			if seq < len(p.records) && p.tableOf(p.records[seq].shop) != t.Location() {
				p.t.Errorf("record %d is in %s", seq, t.Location())
			}
		}
	}
	return all, err
}

// check expects nothing from before overdue, if rows expire.
func (p *process) check(ctx context.Context, overdue time.Time) error {
	main, letters, err := p.open(ctx, p.ownTable())
	if err != nil {
		return err
	}
	rows, err := p.countRows(ctx)
	if err != nil {
		return err
	}
	rejectedAt, err := lettersBySeq(ctx, letters)
	if err != nil {
		return err
	}
	rejected := map[int]int{}
	for seq, times := range rejectedAt {
		if rejected[seq] = len(times); p.maxAge > 0 && slices.ContainsFunc(times, overdue.After) {
			p.t.Errorf("the dead letter of record %d has not expired", seq)
		}
	}

	for seq, record := range p.records {
		if problem := p.judge(record, rows[seq], rejected[seq], overdue); problem != "" {
			p.t.Errorf("record %d %s: it is %d rows and %d dead letters", seq, problem, rows[seq], rejected[seq])
			return nil
		}
		delete(rows, seq)
		delete(rejected, seq)
	}
	if len(rows)+len(rejected) > 0 {
		p.t.Errorf("the rows %v and the dead letters %v were never produced", rows, rejected)
	}
	faults, err := verify.Table(ctx, main, verify.Options{DeadLetters: letters})
	for _, fault := range faults {
		p.t.Error(fault)
	}
	return err
}

// lettersBySeq returns when each of a record's dead letters was made.
func lettersBySeq(ctx context.Context, letters *deadletter.Table) (map[int][]time.Time, error) {
	rejected := map[int][]time.Time{}
	for l, err := range letters.Letters(ctx, letters.Snapshot().Files()...) {
		var record struct{ Seq int }
		if err == nil {
			err = json.Unmarshal(l.Record.Value, &record)
		}
		if err != nil {
			return nil, err
		}
		rejected[record.Seq] = append(rejected[record.Seq], l.RejectedAt)
	}
	return rejected, nil
}

// judge says what is wrong with a record's being so many rows and letters, if anything.
func (w *world) judge(r produced, rows, letters int, overdue time.Time) string {
	mayBeGone := r.deleting != never && r.fate != asLetter || w.maxAge > 0 && w.trueTime().Sub(r.at) > w.maxAge
	switch {
	case rows+letters > 1:
		return "is repeated"
	case rows+letters == 0 && !mayBeGone:
		return "is lost"
	case r.fate == asRow && letters > 0, r.fate == asLetter && rows > 0:
		return "is in the wrong table"
	case rows > 0 && r.deleting == done && !w.mayBeRestored():
		return "has outlived its deletion"
	case rows > 0 && w.maxAge > 0 && r.at.Before(overdue):
		return "has not expired"
	default:
		return ""
	}
}

func countSeqs(batches iter.Seq2[*column.Batch, error]) (map[int]int, error) {
	counts := map[int]int{}
	for batch, err := range batches {
		if err != nil {
			return nil, err
		}
		for _, text := range rowtest.JSON(batch) {
			var row struct{ Seq int }
			if err := json.Unmarshal([]byte(text), &row); err != nil {
				return nil, err
			}
			counts[row.Seq]++
		}
	}
	return counts, nil
}
