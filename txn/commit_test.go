package txn

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

var errDropped = errors.New("the connection was dropped")

func TestCommitText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTable(t)
		l := open(t, s)
		must(t, try(t, l, appending("a", Advance{"p", None, 7})))
		must(t, try(t, l, rearranging("a", "b")))
		const info = `{"commitInfo":{"txnId":"ID","timestamp":946684800000,"operation":%q,"operationParameters":{},"readVersion":%d,"isolationLevel":%q,"isBlindAppend":%t,"operationMetrics":{},"engineInfo":"qbeast-ingest"}}`
		for i, want := range []string{
			fmt.Sprintf(info, "WRITE", 0, "Serializable", true) + `
{"txn":{"appId":"p","version":7,"lastUpdated":946684800000}}
{"add":{"path":"a","partitionValues":{},"size":1,"modificationTime":0,"dataChange":true}}
`, fmt.Sprintf(info, "OPTIMIZE", 1, "SnapshotIsolation", false) + `
{"add":{"path":"b","partitionValues":{},"size":1,"modificationTime":0,"dataChange":false}}
{"remove":{"path":"a","deletionTimestamp":946684800000,"dataChange":false,"extendedFileMetadata":true,"partitionValues":{},"size":1}}
`,
		} {
			text, err := s.Get(t.Context(), commitPath(int64(i+1)))
			must(t, err)
			if got := regexp.MustCompile(`[0-9a-f-]{36}`).ReplaceAllString(string(text), "ID"); got != want {
				t.Errorf("got\n%swant\n%s", got, want)
			}
		}
	})
}

func TestFence(t *testing.T) {
	s := newTable(t)
	first, paused, other := open(t, s), open(t, s), open(t, s)
	must(t, try(t, first, appending("a", Advance{"p", None, 9})))
	wantError(t, try(t, first, appending("again", Advance{"p", None, 9})), ErrFenced)
	wantError(t, try(t, paused, appending("late", Advance{"q", None, 1}, Advance{"p", None, 5})), ErrFenced)

	result, err := other.Commit(t.Context(), func(*Snapshot) (*Transaction, error) { return appending("b", Advance{"q", None, 3}), nil })
	if want := (Result{Version: 2, LostRaces: 1}); err != nil || result != want {
		t.Errorf("another source got %+v, %v; want %+v", result, err, want)
	}
	wantFiles(t, open(t, s), "a", "b")
	if got := open(t, s).Snapshot().AppVersions(); !maps.Equal(got, AppVersions{"p": 9, "q": 3}) {
		t.Errorf("the sources are at %v", got)
	}
}

func TestRearrangementConflictsOnlyWithARemoval(t *testing.T) {
	s := newTable(t)
	must(t, try(t, open(t, s), appending("a%20b")))
	first, second := open(t, s), open(t, s)
	must(t, try(t, open(t, s), appending("c")))
	must(t, try(t, first, rearranging("%61%20b", "d")))
	wantError(t, try(t, second, rearranging("a%20b", "e")), ErrConflict)
	wantFiles(t, open(t, s), "c", "d")
}

func TestAppendOnlyTableCanOnlyBeRearranged(t *testing.T) {
	l := open(t, newTable(t, "delta.appendOnly=true"))
	must(t, try(t, l, appending("a")))
	must(t, try(t, l, rearranging("a", "b")))
	wantMessage(t, try(t, l, &Transaction{Replaces: []*Add{{Path: "b"}}}), "append-only")
}

// failingCreate gives the first Create an outcome, and keeps that call.
func failingCreate(s *storetest.Memory, outcome storetest.Outcome, kept *storetest.Call) Store {
	return storetest.Faulty{Store: s, Hook: func(_ context.Context, call storetest.Call) storetest.Outcome {
		if call.Op != storetest.Create || kept.Op != "" {
			return storetest.Outcome{}
		}
		*kept = call
		return outcome
	}}
}

func TestWriteThatLandsButReportsFailure(t *testing.T) {
	for _, failure := range []error{errDropped, fs.ErrExist} {
		s := newTable(t)
		l := open(t, failingCreate(s, storetest.Outcome{Err: failure, Lands: true}, new(storetest.Call)))
		must(t, try(t, l, appending("a")))
		if ours, stored := l.Snapshot().Version, open(t, s).Snapshot().Version; ours != 1 || stored != 1 {
			t.Errorf("after %v the writer is at %d and the table at %d, want 1", failure, ours, stored)
		}
	}
}

func TestWriteThatLandsLate(t *testing.T) {
	for _, beforeRetry := range []bool{true, false} {
		s, late := newTable(t), new(storetest.Call)
		l := open(t, failingCreate(s, storetest.Outcome{Err: errDropped}, late))
		wantError(t, try(t, l, appending("first", Advance{"p", None, 9})), ErrUndecided)
		retry := appending("retry", Advance{"p", None, 9})
		if beforeRetry {
			must(t, s.Create(t.Context(), late.Name, late.Data))
			wantError(t, try(t, l, retry), ErrFenced)
			wantFiles(t, open(t, s), "first")
		} else {
			must(t, try(t, l, retry))
			wantError(t, s.Create(t.Context(), late.Name, late.Data), fs.ErrExist)
			wantFiles(t, open(t, s), "retry")
		}
	}
}

func TestOutageAfterTheWriteIsUndecided(t *testing.T) {
	for _, answer := range []error{nil, errDropped} {
		down := false
		l := open(t, storetest.Faulty{Store: newTable(t), Hook: func(_ context.Context, call storetest.Call) (o storetest.Outcome) {
			if call.Op == storetest.Create {
				down, o = true, storetest.Outcome{Err: answer, Lands: true}
			} else if down {
				o.Err = errDropped
			}
			return o
		}})
		wantError(t, try(t, l, appending("a")), ErrUndecided)
		down = false
		must(t, l.Refresh(t.Context()))
		wantFiles(t, l, "a")
	}
}

func TestStaleWriterAfterCleanUp(t *testing.T) {
	// The writer sleeps at version 1. Another stale one may have made a version again, and died.
	for name, remade := range map[string]int64{"alone": -1, "its own version is back": 1, "the next version is back": 2} {
		t.Run(name, func(t *testing.T) {
			s := newTable(t)
			must(t, try(t, open(t, s), appending("a")))
			writer, reader := open(t, s), open(t, s)
			for _, path := range []string{"b", "c", "d", "e"} {
				must(t, try(t, open(t, s), appending(path)))
			}
			cleanUp(t, s)
			if remade >= 0 {
				foreign(t, s, remade, `{"commitInfo":{"txnId":"of a writer whose commit nobody will ever read"}}`, `{"add":{"path":"ghost"}}`)
			}

			must(t, reader.Refresh(t.Context()))
			wantFiles(t, reader, "a", "b", "c", "d", "e")
			if err := try(t, writer, appending("f", Advance{"p", None, 1})); err != nil {
				wantError(t, err, ErrUndecided)
				must(t, try(t, writer, appending("f", Advance{"p", None, 1})))
			}
			wantFiles(t, open(t, s), "a", "b", "c", "d", "e", "f")
		})
	}
}

func TestAStaleWriterIsNotMisledByItsVersionMadeAgainByARetry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTable(t)
		writer := open(t, s)
		first, err := s.Get(t.Context(), commitPath(0))
		must(t, err)
		for _, path := range []string{"a", "b"} {
			must(t, try(t, open(t, s), appending(path)))
		}
		time.Sleep(31 * day)
		cleanUp(t, s)
		must(t, s.Create(t.Context(), commitPath(0), first))

		wantError(t, try(t, writer, appending("c")), ErrUndecided)
		must(t, try(t, writer, appending("c")))
		wantFiles(t, open(t, s), "a", "b", "c")
	})
}

func TestRacingWritersCommitEachOffsetOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sources, offsets = 3, 20
		s := storetest.Faulty{Store: storetest.NewMemory(), Hook: func(context.Context, storetest.Call) storetest.Outcome {
			return storetest.Outcome{Delay: time.Millisecond}
		}}
		var writers sync.WaitGroup
		for writer := range 2 * sources {
			l, source := open(t, s), fmt.Sprint(writer%sources)
			writers.Go(func() {
				for at := None; at < offsets; at = l.Snapshot().AppVersions().Of(source) {
					_, err := l.Commit(t.Context(), func(s *Snapshot) (*Transaction, error) {
						change := appending(fmt.Sprint(writer, "-", at), Advance{source, at, max(at, 0) + 1})
						if s.Metadata == nil {
							change.Metadata = metadata("long", "")
						}
						return change, nil
					})
					if err != nil && !errors.Is(err, ErrFenced) {
						t.Error(err)
						return
					}
				}
			})
		}
		writers.Wait()
		if got := len(paths(open(t, s))); got != sources*offsets {
			t.Errorf("the table has %d files, want %d", got, sources*offsets)
		}
	})
}

func TestInCommitTimestampsRise(t *testing.T) {
	const future = 9_000_000_000_000
	s := newTable(t, "delta.enableInCommitTimestamps=true")
	l := open(t, s)
	foreign(t, s, 1, fmt.Sprintf(`{"commitInfo":{"operationParameters":{"n":1},"inCommitTimestamp":%d}}`, future),
		`{"protocol":{"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["inCommitTimestamp"]}}`)
	must(t, try(t, l, appending("after a lost race")))
	cleanUp(t, s)
	must(t, try(t, open(t, s), appending("after a checkpoint")))
	for version := int64(2); version <= 3; version++ {
		c, err := l.read(t.Context(), version)
		must(t, err)
		if got := c.actions[0].CommitInfo.InCommitTimestamp; got != future+version-1 {
			t.Errorf("version %d has the timestamp %d", version, got)
		}
	}
}

func TestChangesSurviveAReload(t *testing.T) {
	s := newTable(t)
	l := open(t, s)
	must(t, try(t, l, appending("a")))
	l.Changes()
	must(t, try(t, open(t, s), &Transaction{Replaces: []*Add{{Path: "a"}}, Adds: []*Add{{Path: "b"}}}))
	cleanUp(t, s)
	must(t, s.Delete(t.Context(), commitPath(2)))
	must(t, l.Refresh(t.Context()))
	got := maps.Collect(l.Changes())
	if gone, told := got["a"]; !told || gone != nil || got["b"] == nil || len(maps.Collect(l.Changes())) > 0 {
		t.Errorf("got the changes %v", got)
	}
}

// The first writer stalls once version 0 has landed, until others have passed a checkpoint.
func TestAStalledFirstWriterKeepsVersionZero(t *testing.T) {
	s := storetest.NewMemory()
	first := open(t, storetest.Faulty{Store: s, Hook: func(ctx context.Context, call storetest.Call) storetest.Outcome {
		if call.Op == storetest.Create {
			must(t, s.Create(ctx, call.Name, call.Data))
			other := open(t, s)
			must(t, try(t, other, appending("b")))
			must(t, other.Checkpoint().Write(ctx))
		}
		return storetest.Outcome{}
	}})
	creation := appending("a")
	creation.Metadata = metadata("long", "", "delta.checkpointInterval=1")
	must(t, try(t, first, creation))
	wantFiles(t, first, "a", "b")
	_, err := s.Get(t.Context(), commitPath(0))
	must(t, err)
}
