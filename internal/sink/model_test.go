package sink_test

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/verify"
)

// settle has one healthy replica catch up and index everything, and then holds the tables against the model.
func (w *world) settle() {
	healthy := w.spawn(noFaults, replica)
	<-w.spawn(noFaults, func(ctx context.Context, p *process) error {
		main, letters, err := p.open(ctx)
		for deadline := time.Now().Add(10 * time.Minute); err == nil; {
			time.Sleep(5*time.Second + p.upTo(time.Second))
			unpublished, readErr := letters.Unpublished(ctx)
			state := main.State()
			const replay = "qbeast-ingest/replay"
			replayed := state.Apps.Of(replay) == letters.State().Apps.Of(replay)
			if err = readErr; len(unpublished) == 0 && replayed && w.caughtUp(state.Apps) && state.Staged.Files == 0 {
				break
			}
			if time.Now().After(deadline) {
				err = errors.New("a healthy replica does not catch up")
			}
		}
		healthy.kill()
		if <-healthy.done; err != nil {
			return err
		}
		return p.check(ctx)
	}).done
}

func (p *process) check(ctx context.Context) error {
	main, letters, err := p.open(ctx)
	if err != nil {
		return err
	}
	rows, err := countSeqs(ctx, main)
	if err != nil {
		return err
	}
	files, err := letters.Files(ctx)
	if err != nil {
		return err
	}
	rejected := map[int64]int{}
	for l, err := range letters.Letters(ctx, files...) {
		var record struct{ Seq int64 }
		if err == nil {
			err = json.Unmarshal(l.Record.Value, &record)
		}
		if err != nil {
			return err
		}
		rejected[record.Seq]++
	}

	for seq, fate := range p.fates {
		if r, l := rows[seq], rejected[seq]; r+l != 1 || fate == asRow && r == 0 || fate == asLetter && l == 0 {
			p.t.Errorf("record %d is %d rows and %d dead letters", seq, r, l)
			break
		}
	}
	if len(rows)+len(rejected) > len(p.fates) {
		p.t.Errorf("%d records became %d rows and %d dead letters", len(p.fates), len(rows), len(rejected))
	}
	faults, err := verify.Table(ctx, main, verify.Options{DeadLetters: letters})
	for _, fault := range faults {
		p.t.Error(fault)
	}
	return err
}

func countSeqs(ctx context.Context, t *table.Table) (map[int64]int, error) {
	counts := map[int64]int{}
	for batch, err := range t.Scan(ctx, t.Schema()) {
		if err != nil {
			return nil, err
		}
		for _, text := range rowtest.JSON(batch) {
			var row struct{ Seq int64 }
			if err := json.Unmarshal([]byte(text), &row); err != nil {
				return nil, err
			}
			counts[row.Seq]++
		}
	}
	return counts, nil
}
