package sink_test

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/verify"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

// settle has one healthy replica catch up and index everything, and then holds the tables against the model.
func (w *world) settle() {
	healthy := w.spawn(noFaults, replica)
	<-w.spawn(noFaults, func(ctx context.Context, p *process) error {
		main, letters, err := p.open(ctx)
		for deadline := time.Now().Add(10 * time.Minute); err == nil; {
			time.Sleep(5*time.Second + p.upTo(time.Second))
			unpublished, readErr := letters.Unpublished(ctx)
			state := main.Snapshot()
			const replay = "qbeast-ingest/replay"
			replayed := state.Apps.Of(replay) == letters.Snapshot().Apps.Of(replay)
			if err = readErr; len(unpublished) == 0 && replayed && w.caughtUp(state.Apps) && state.Staged.Files == 0 {
				break
			}
			if time.Now().After(deadline) {
				err = errors.New("a healthy replica does not catch up")
			}
		}
		// What is past its grace by now must go at the next pass, which a dead correction's pause can delay.
		overdue := time.Now().Add(-w.maxAge*11/10 - time.Second)
		if w.maxAge > 0 {
			time.Sleep(30 * time.Second)
		}
		healthy.kill()
		if <-healthy.done; err != nil {
			return err
		}
		return p.check(ctx, overdue)
	}).done
}

// check expects nothing from before overdue, if rows expire.
func (p *process) check(ctx context.Context, overdue time.Time) error {
	main, letters, err := p.open(ctx)
	if err != nil {
		return err
	}
	rows, err := countSeqs(main.Scan(ctx, main.Schema()))
	if err != nil {
		return err
	}
	files := letters.Snapshot().Files()
	rejected := map[int]int{}
	for l, err := range letters.Letters(ctx, files...) {
		var record struct{ Seq int }
		if err == nil {
			err = json.Unmarshal(l.Record.Value, &record)
		}
		if err != nil {
			return err
		}
		if rejected[record.Seq]++; p.maxAge > 0 && l.RejectedAt.Before(overdue) {
			p.t.Errorf("the dead letter of record %d has not expired", record.Seq)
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

// judge says what is wrong with a record's being so many rows and letters, if anything.
func (w *world) judge(r produced, rows, letters int, overdue time.Time) string {
	mayBeGone := r.deleting != never && r.fate != asLetter || w.maxAge > 0 && time.Since(r.at) > w.maxAge
	switch {
	case rows+letters > 1:
		return "is repeated"
	case rows+letters == 0 && !mayBeGone:
		return "is lost"
	case r.fate == asRow && letters > 0, r.fate == asLetter && rows > 0:
		return "is in the wrong table"
	case rows > 0 && r.deleting == done:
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
