package deadletter_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

var errCrash = errors.New("crashed")

// process has both tables open, in directories that it shares with others.
type process struct {
	t       *testing.T
	main    *table.Table
	letters *deadletter.Table
	ctx     context.Context //nolint:containedctx // It is the process's life.
	topicID int64
	// crashes ends the process at its next commit to the dead-letter table.
	crashes bool
	// beforeMain, if set, comes before each call to the main table's store.
	beforeMain func()
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *process {
	t.Helper()
	ctx, kill := context.WithCancel(t.Context())
	t.Cleanup(kill)
	p := &process{t: t, ctx: ctx, topicID: 7}
	mainStore, mainErr := local.New(dir)
	letterStore, err := local.New(dir + "/_dead_letters")
	must(t, mainErr, err)
	watched := storetest.Faulty{Store: mainStore, Hook: func(context.Context, storetest.Call) (outcome storetest.Outcome) {
		if p.beforeMain != nil {
			p.beforeMain()
		}
		return outcome
	}}
	p.main, err = table.Open(t.Context(), watched, table.Options{
		Schema: rowtest.Schema(t, "at:timestamp"), Index: qbeast.Settings{Columns: qbeast.Columns{{Name: "at"}}}, BatchSize: 1 << 20,
	})
	must(t, err)
	faulty := storetest.Faulty{Store: letterStore, Hook: func(_ context.Context, call storetest.Call) (outcome storetest.Outcome) {
		if p.crashes && call.Op == storetest.Create {
			kill()
			outcome.Err = errCrash
		}
		return outcome
	}}
	p.letters, err = deadletter.Open(t.Context(), faulty, p.main, 1<<20)
	must(t, err)
	return p
}

// reject commits a flush in which each value, from the given offset on, is a dead letter.
func (p *process) reject(offset int64, values ...string) error {
	rows, letters := rowtest.Batch(p.t, p.main.Schema()), []buffer.Misfit(nil)
	for i, value := range values {
		letters = append(letters, buffer.Misfit{Record: &kgo.Record{Topic: "t", Offset: offset + int64(i), Value: []byte(value)}, Cause: json.Format{}.NewDecoder(rows.Schema).Decode(rows, "", []byte(value))})
	}
	upload, err := p.letters.Upload(p.ctx, "app", letters, map[string]int64{"t": p.topicID})
	must(p.t, err)
	_, err = p.main.Commit(p.ctx, change.Append{Rows: rows, Progress: change.Progress{upload}})
	return upload.Finish(p.ctx, err)
}

// replay takes numbers for times, which reject does not.
func (p *process) replay() (*deadletter.Replay, error) {
	r := &deadletter.Replay{Layout: record.Layout{Format: json.Format{EpochUnit: time.Second}}, Policy: staging.Policy{Size: 1 << 20, BufferSize: 1 << 20}}
	return r, r.Run(p.ctx, p.letters)
}

func (p *process) expectLetters(offsets ...int) {
	p.t.Helper()
	var want []string
	for _, offset := range offsets {
		want = append(want, fmt.Sprintf(`{"offset":%d}`, offset))
	}
	tabletest.Expect(p.t, p.letters.Location(), want, "offset")
}

func TestAHandOverThatWasCutOffIsFinishedOnce(t *testing.T) {
	dir := t.TempDir()
	dying := open(t, dir)
	dying.crashes = true
	if err := dying.reject(0, "a", "b"); err == nil {
		t.Fatal("the letters were published")
	}
	dying.expectLetters()

	heir, other := open(t, dir), open(t, dir)
	if err := heir.reject(2, "c"); !errors.Is(err, txn.ErrFenced) {
		t.Fatalf("a flush over unpublished letters gave %v", err)
	}
	must(t, heir.letters.Publish(t.Context()), other.letters.Publish(t.Context()), heir.reject(2, "c"))
	heir.expectLetters(0, 1, 2)
}

func TestLettersOfAFailedCommitAreNeverPublished(t *testing.T) {
	p, letters := open(t, t.TempDir()), []buffer.Misfit{{Record: &kgo.Record{Topic: "t"}, Cause: errors.New("a misfit")}}
	upload, err := p.letters.Upload(t.Context(), "app", letters, map[string]int64{"t": p.topicID})
	must(t, err)
	if err := upload.Finish(t.Context(), errCrash); !errors.Is(err, errCrash) {
		t.Fatalf("got %v", err)
	}
	must(t, p.letters.Publish(t.Context()))
	p.expectLetters()
}

func TestGroupsShareAReasonWhateverTheValues(t *testing.T) {
	p := open(t, t.TempDir())
	must(t, p.reject(0, `{"at":1}`, "junk"), p.reject(2, "\xff"))
	groups, err := p.letters.Groups(t.Context(), p.letters.Snapshot().Files())
	var got []string
	for _, g := range groups {
		got = append(got, fmt.Sprintf("%d, the last at %d: %.24s", g.Count, g.Offset, g.Reason))
	}
	if want := []string{"2, the last at 2: the record is not a JSON", `1, the last at 0: field "at": the value do`}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func TestAReplayThatWasCutOffRepeatsNothing(t *testing.T) {
	dir := t.TempDir()
	dying := open(t, dir)
	must(t, dying.reject(0, `{"at":1}`, "junk", `{"at":2}`))
	dying.crashes = true
	if _, err := dying.replay(); err == nil {
		t.Fatal("the replay finished")
	}
	rows := []string{`{"at":"1970-01-01T00:00:01Z"}`, `{"at":"1970-01-01T00:00:02Z"}`}
	tabletest.Expect(t, dir, rows)
	dying.expectLetters(0, 1, 2)

	if again, err := open(t, dir).replay(); err != nil || again.Moved != 0 || again.Left != 1 {
		t.Errorf("the next replay moved %d and left %d: %v", again.Moved, again.Left, err)
	}
	tabletest.Expect(t, dir, rows)
	dying.expectLetters(1)
}

func TestSettlingFindsLettersThatCameAndWereReplayedMeanwhile(t *testing.T) {
	for moment := 1; ; moment++ {
		dir := t.TempDir()
		dying, settling, calls := open(t, dir), open(t, dir), 0
		must(t, dying.reject(0, "junk"))
		settling.beforeMain = func() {
			if calls++; calls == moment {
				must(t, dying.reject(1, `{"at":1}`))
				dying.crashes = true
				_, _ = dying.replay() // It dies with the row committed.
			}
		}
		if must(t, settling.letters.Settle(t.Context())); calls < moment {
			return
		}
		_, err := open(t, dir).replay()
		must(t, err)
		tabletest.Expect(t, dir, []string{`{"at":"1970-01-01T00:00:01Z"}`})
		settling.expectLetters(0)
	}
}

func TestARecordWithTwoLettersIsReplayedOnce(t *testing.T) {
	dir := t.TempDir()
	p := open(t, dir)
	must(t, p.reject(0, `{"at":1}`, "junk"), p.reject(0, `{"at":1}`, "junk"))
	p.topicID++ // The same offset of a topic that was made again is another record.
	must(t, p.reject(0, `{"at":1}`))
	if r, err := p.replay(); err != nil || r.Moved != 2 || r.Left != 1 || r.Repeats != 2 {
		t.Errorf("the replay did %+v: %v", r, err)
	}
	tabletest.Expect(t, dir, slices.Repeat([]string{`{"at":"1970-01-01T00:00:01Z"}`}, 2))
	p.expectLetters(1)
}

func TestALetterThatFailsAReplayShowsItsNewReason(t *testing.T) {
	p := open(t, t.TempDir())
	must(t, p.reject(0, `{"at":1,"new":true}`, "junk"))
	var version int64
	for range 2 {
		version = p.letters.Snapshot().Version
		_, err := p.replay()
		must(t, err)
	}
	groups, err := p.letters.Groups(t.Context(), p.letters.Snapshot().Files())
	must(t, err)
	if !slices.ContainsFunc(groups, func(g *deadletter.Group) bool { return g.Offset == 0 && strings.Contains(g.Reason, "no column") }) {
		t.Errorf("the reasons are %+v and %+v", groups[0], groups[1])
	}
	if p.expectLetters(0, 1); p.letters.Snapshot().Version != version {
		t.Error("a replay that changed nothing made a commit")
	}
}
