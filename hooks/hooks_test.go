package hooks_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

var commit = hooks.Commit{Table: "/lake/events", Operation: "WRITE", Actions: []txn.Action{{Add: &txn.Add{Path: "a.parquet"}}}}

// TestMain lets the test binary be a hook's command.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "hook" {
		os.Exit(m.Run())
	}
	switch os.Args[2] {
	case "describe":
		describe(os.Stdout, os.Stdin, os.Args[3])
	case "print":
		fmt.Print(os.Args[3])
	case "flood":
		fmt.Print(strings.Repeat(" ", 2<<20))
	case "hang":
		time.Sleep(time.Minute)
	default:
		fmt.Fprintln(os.Stderr, "not today")
		os.Exit(3)
	}
}

func command(args ...string) hooks.Hook {
	return hooks.Command("check", os.Args[0], append([]string{"hook"}, args...)...)
}

// describe answers with tags that show what the hook was given.
func describe(out io.Writer, in io.Reader, extra string) {
	var seen hooks.Commit
	if json.NewDecoder(in).Decode(&seen) == nil {
		_ = json.NewEncoder(out).Encode(hooks.Tags{"saw": seen.Table + " " + seen.Operation + " " + seen.Actions[0].Add.Path, "extra": extra})
	}
}

func webhook(t *testing.T, handler http.HandlerFunc) hooks.Hook {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return hooks.Webhook("check", server.URL+"/secret", "token")
}

type function func() (hooks.Tags, error)

func (function) Name() string                                                  { return "check" }
func (f function) PreCommit(context.Context, hooks.Commit) (hooks.Tags, error) { return f() }

func TestHooksSeeTheCommitAndReturnTags(t *testing.T) {
	const saw = "/lake/events WRITE a.parquet"
	first := function(func() (hooks.Tags, error) { return hooks.Tags{"first": "1", "extra": "lost"}, nil })
	for name, c := range map[string]struct {
		hook hooks.Hook
		want hooks.Tags
	}{
		"command":        {command("describe", "$HOME; *"), hooks.Tags{"first": "1", "saw": saw, "extra": "$HOME; *"}},
		"silent command": {command("print", "\n"), hooks.Tags{"first": "1", "extra": "lost"}},
		"webhook": {
			webhook(t, func(w http.ResponseWriter, r *http.Request) {
				describe(w, r.Body, r.Method+" "+r.Header.Get("Authorization"))
			}),
			hooks.Tags{"first": "1", "saw": saw, "extra": "POST Bearer token"},
		},
		"silent webhook": {
			webhook(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }),
			hooks.Tags{"first": "1", "extra": "lost"},
		},
	} {
		if got, err := hooks.Run(t.Context(), []hooks.Hook{first, c.hook}, commit); err != nil || !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v and %v, want %v", name, got, err, c.want)
		}
	}
}

func TestTheFirstFailureStopsTheHooks(t *testing.T) {
	hurried := func(hook hooks.Hook) hooks.Hook { return hooks.WithTimeout(hook, 20*time.Millisecond) }
	for _, c := range []struct {
		hook   hooks.Hook
		reason string
	}{
		{function(func() (hooks.Tags, error) { return nil, errors.New("no") }), ": no"},
		{command("fail"), `exit status 3: "not today"`},
		{command("print", `{"rows":1}`), "a JSON object of strings"},
		{command("flood"), "longer than 1048576 bytes"},
		{webhook(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "busy", http.StatusConflict) }), `status 409: "busy"`},
		{webhook(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) }), "status 302"},
		{webhook(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), "aborted the commit"},
		{hurried(function(func() (hooks.Tags, error) { <-t.Context().Done(); return nil, nil })), "longer than 20ms"},
		{hurried(command("hang")), "longer than 20ms"},
		{hurried(webhook(t, func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })), "longer than 20ms"},
	} {
		next := function(func() (hooks.Tags, error) { t.Errorf("a hook ran after %q", c.reason); return nil, nil })
		_, err := hooks.Run(t.Context(), []hooks.Hook{c.hook, next}, commit)
		failure, ok := errors.AsType[*hooks.Error](err)
		if !ok || failure.Hook != "check" || !strings.Contains(err.Error(), c.reason) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, c.reason)
		}
	}
}

type broken func()

func (broken) Name() string { return "broken" }

func (b broken) PreCommit(context.Context, hooks.Commit) (hooks.Tags, error) {
	b()
	return nil, nil
}

func TestAHookThatPanicsOnlyAbortsItsCommit(t *testing.T) {
	for want, hook := range map[string]broken{"it panicked: oh no": func() { panic("oh no") }, "it ended its goroutine": runtime.Goexit} {
		_, err := hooks.Run(t.Context(), []hooks.Hook{hook}, commit)
		if failure, ok := errors.AsType[*hooks.Error](err); !ok || failure.Cause.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
