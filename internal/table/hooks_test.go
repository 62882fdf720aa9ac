package table_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/optimize"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

type hook func(context.Context, hooks.Commit) (hooks.Tags, error)

func (hook) Name() string { return "audit" }

func (h hook) PreCommit(ctx context.Context, commit hooks.Commit) (hooks.Tags, error) {
	return h(ctx, commit)
}

func TestAHookRunsBetweenTheFilesAndTheCommit(t *testing.T) {
	f, rows := create(t, xy, indexedOn(t, "x,y", 20)), scatter(rand.New(rand.NewPCG(1, 1)), 100)
	f.stage(rows[:50]...)
	var operations []string
	hooked := open(t, f.Store(), table.Options{Hooks: []hooks.Hook{hook(func(ctx context.Context, commit hooks.Commit) (hooks.Tags, error) {
		operations = append(operations, commit.Operation)
		// This commit wins the race, which must not make the hook fire again for the same files.
		if _, err := f.Commit(ctx, change.Append{Rows: f.batch()}); err != nil {
			return nil, err
		}
		paths := addedBy(commit.Actions)
		for _, path := range paths {
			if _, err := f.Store().Get(ctx, path); err != nil {
				return nil, err
			}
		}
		return hooks.Tags{"files": strings.Join(paths, " ")}, nil
	})}})
	wantTags := func() {
		t.Helper()
		actions := hooked.lastCommit()
		if got, want := actions[0].CommitInfo.Tags["files"], strings.Join(addedBy(actions), " "); got != want || got == "" {
			t.Errorf("the hook saw %q, and the commit has %q", got, want)
		}
	}
	hooked.stage(rows[50:]...)
	wantTags()
	hooked.optimize(hooked.files())
	wantTags()
	if !slices.Equal(operations, []string{"STREAMING UPDATE", "OPTIMIZE"}) {
		t.Errorf("the hook fired for %q", operations)
	}
	f.wantRows(rows...)
}

func addedBy(actions []txn.Action) (paths []string) {
	for _, action := range actions {
		if action.Add != nil {
			paths = append(paths, action.Add.Path)
		}
	}
	return paths
}

func TestAHookThatFailsOrHangsLosesNothing(t *testing.T) {
	for name, bad := range map[string]hook{
		"fails": func(context.Context, hooks.Commit) (hooks.Tags, error) { return nil, errors.New("no") },
		"hangs": func(context.Context, hooks.Commit) (hooks.Tags, error) { <-t.Context().Done(); return nil, nil },
	} {
		t.Run(name, func(t *testing.T) {
			f, rows := create(t, xy, indexedOn(t, "x,y", 20)), scatter(rand.New(rand.NewPCG(1, 1)), 100)
			f.stage(rows[:50]...)
			objects := func() int {
				found, err := f.Store().List(t.Context(), "", "")
				must(t, err)
				return len(found)
			}
			before, advances := objects(), change.Progress{change.Fixed{{AppID: "app", From: f.Snapshot().Apps.Of("app"), To: 49}}}

			hooked := open(t, f.Store(), table.Options{Hooks: []hooks.Hook{hooks.WithTimeout(bad, 10*time.Millisecond)}})
			_, err := hooked.Commit(t.Context(), change.Append{Rows: f.batch(rows[50:]...), Direct: true, Progress: advances})
			wantError(t, err, `hook "audit" aborted the commit`)
			_, _, err = optimize.Job{}.Run(t.Context(), hooked.Table, hooked.files())
			wantError(t, err, `hook "audit" aborted the commit`)
			if objects() != before {
				t.Errorf("the store has %d objects, and had %d", objects(), before)
			}
			f.wantRows(rows[:50]...)

			_, err = f.Commit(t.Context(), change.Append{Rows: f.batch(rows[50:]...), Direct: true, Progress: advances})
			must(t, err)
			f.wantRows(rows...)
		})
	}
}
