package deadletter

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/retry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// UnsearchedApp holds, in the main table, the time in microseconds of the last purge that did not search the letters.
const UnsearchedApp = "qbeast-ingest/unsearched"

// Erase takes out the letters that hold any of the texts, and returns how many. A purge then erases their files.
func (t *Table) Erase(ctx context.Context, texts []string, dryRun bool) (erased int64, _ error) {
	holds := func(l Letter) bool { return slices.ContainsFunc(texts, l.holds) }
	err := retry.Race.While(ctx, isLostRace, func() error {
		w, err := t.withdraw(ctx, letterSchema, holds, dryRun)
		erased = w.Letters
		if err != nil || w.Fixed == nil {
			return err
		}
		_, err = t.Main.Commit(ctx, change.Amend{Operation: "ERASE DEAD LETTERS", Progress: change.Progress{w}})
		return err
	})
	if err != nil || dryRun {
		return erased, err
	}
	return erased, t.Settle(ctx)
}

// holds also finds text that JSON has escaped.
func (l Letter) holds(text string) bool {
	r := l.Record
	parts := [][]byte{r.Key, r.Value, []byte(l.Detail)}
	for _, h := range r.Headers {
		parts = append(parts, h.Value)
	}
	return slices.ContainsFunc(parts, func(part []byte) bool {
		return bytes.Contains(part, []byte(text)) || bytes.Contains(escapes.ReplaceAllFunc(part, unescape), []byte(text))
	})
}

// escapes are found one run at a time, since a dead letter is often not valid JSON as a whole.
var escapes = regexp.MustCompile(`(\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+`)

func unescape(escaped []byte) []byte {
	var text string
	_ = json.Unmarshal(fmt.Appendf(nil, `"%s"`, escaped), &text) // The pattern admits only what is valid.
	return []byte(text)
}

// NoteUnsearched records that a purge has passed over the letters that there are now. A replay then holds them back unless it is told not to.
func (t *Table) NoteUnsearched(ctx context.Context) error {
	now := change.AdvancerFunc(func(stored txn.AppVersions) ([]txn.Advance, error) {
		return []txn.Advance{{AppID: UnsearchedApp, From: stored.Of(UnsearchedApp), To: max(stored.Of(UnsearchedApp), time.Now().UnixMicro())}}, nil
	})
	_, err := t.Main.Commit(ctx, change.Amend{Operation: "PURGE END", Progress: change.Progress{now}})
	return err
}
