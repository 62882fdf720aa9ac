package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

// Each folder under testdata/releases holds what one release promised, and a table that it wrote. To add one:
//
//	go test ./cmd/qbeast-ingest -run TestRecordARelease -release CHECKOUT
var release = flag.String("release", "", "`checkout` of a release to record, in a folder named after its commit")

const releases = "testdata/releases"

// runner runs a command line of some release until it ends or ctx does.
type runner func(ctx context.Context, stdout, stderr io.Writer, args ...string)

func thisRelease(ctx context.Context, stdout, stderr io.Writer, args ...string) {
	execute(ctx, args, stdout, stderr)
}

func (run runner) output(t *testing.T, args ...string) string {
	t.Helper()
	var stdout strings.Builder
	run(t.Context(), &stdout, t.Output(), args...)
	return stdout.String()
}

// promises lists all that a program can rely on, a line each.
func promises(t *testing.T, source string, run runner) []string {
	t.Helper()
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(goAPI(t, source), commandsAndFlags(t, run), configKeys(t, run), routesAndMetrics(t, run)))))
}

func TestEveryReleasesPromisesAreKept(t *testing.T) {
	now := promises(t, "../..", thisRelease)
	for _, dir := range recordedReleases(t) {
		text, err := os.ReadFile(filepath.Join(dir, "promises.txt"))
		if err != nil {
			t.Fatal(err)
		}
		for promise := range strings.Lines(string(text)) {
			if _, kept := slices.BinarySearch(now, strings.TrimSpace(promise)); !kept {
				t.Errorf("%s had: %s", filepath.Base(dir), promise)
			}
		}
	}
}

func recordedReleases(t *testing.T) []string {
	t.Helper()
	dirs, err := filepath.Glob(releases + "/*")
	if err != nil || len(dirs) == 0 {
		t.Fatalf("there is no release: %v", err)
	}
	return dirs
}

func TestEveryReleasesTableOpens(t *testing.T) {
	for _, dir := range recordedReleases(t) {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			s := newStream(t, 1)
			s.Must(os.CopyFS(s.table, os.DirFS(filepath.Join(dir, "table"))))
			letters := filepath.Join(s.table, "_dead_letters")
			if was := tabletest.Open(t, s.table).Snapshot(); was.Staged.Rows != 5 || was.Indexed.Rows != 20 {
				t.Errorf("%d rows are staged and %d indexed", was.Staged.Rows, was.Indexed.Rows)
			}
			succeeds(t, "verify", s.table)
			expectWords(t, succeeds(t, "offsets", "show", s.table), "qbeast-ingest events 0 27")
			tabletest.Expect(t, s.table, brokertest.Rows(0, 25), "seq")
			tabletest.Expect(t, letters, []string{`{"offset":25}`, `{"offset":26}`}, "offset")

			if tabletest.Open(t, s.table).Snapshot().Property(table.RulesProperty) == "" {
				fails(t, 2, "--config", "dead-letters", "replay", s.table)
				fails(t, 2, "--config", "load", s.table, tempFile(t, "rows.json", `{"seq":0,"email":"private"}`))
				fails(t, 0, "a letter with a new field stays", "dead-letters", "replay", s.table, "--set", "decode.epoch_unit=s")
			}
			expectWords(t, succeeds(t, "dead-letters", "replay", s.table, "--set", "decode.epoch_unit=s", "--set", "unknown_fields=ignore"), "Replayed 1 dead letter. Left 1")
			s.Fill(26, 30)
			succeeds(t, s.offsets("reset", "--to", "earliest")...) // This broker's topic is another of that name.
			succeeds(t, s.catchUp()...)
			succeeds(t, "optimize", s.table, "--all")
			succeeds(t, "verify", s.table)
			tabletest.Expect(t, s.table, brokertest.Rows(0, 30), "seq")
			if tabletest.Open(t, s.table).Schema().Root.Child("email") != nil {
				t.Error("the ignored field has a column")
			}
		})
	}
}

func TestRecordARelease(t *testing.T) {
	if *release == "" {
		t.Skip("this writes test data, and needs -release")
	}
	binary, dir := filepath.Join(t.TempDir(), program), filepath.Join(releases, filepath.Base(*release))
	s := newStream(t, 1)
	s.Must(exec.CommandContext(t.Context(), "go", "build", "-C", *release, "-o", binary, "./cmd/qbeast-ingest").Run())
	run := runner(func(ctx context.Context, stdout, stderr io.Writer, args ...string) {
		cmd := exec.CommandContext(ctx, binary, args...)
		cmd.Stdout, cmd.Stderr = stdout, stderr
		_ = cmd.Run() // What it printed, and the table, are checked by the other tests.
	})
	s.Fill(0, 19)
	s.Send(`{"seq":19,"at":"2026-01-31T00:00:00Z"}`)
	run.output(t, s.catchUp("--staging-size", "0", "--cube-size", "10")...)
	s.Fill(20, 25)
	s.Send(`{"seq":25,"at":1,"email":"private"}`, "junk")
	run.output(t, s.catchUp("--set", "unknown_fields=ignore")...)
	first, _ := filepath.Glob(s.table + "/*/_delta_log/*0.json")
	for _, commit := range append(first, s.table+"/_delta_log/00000000000000000000.json") { // A revision names the place where it was made.
		text, err := os.ReadFile(commit)
		s.Must(errors.Join(err, os.WriteFile(commit, bytes.ReplaceAll(text, []byte(s.table), []byte("/lake/events")), 0o600)))
	}
	s.Must(os.CopyFS(filepath.Join(dir, "table"), os.DirFS(s.table)))
	s.Must(os.WriteFile(filepath.Join(dir, "promises.txt"), []byte(strings.Join(promises(t, *release, run), "\n")+"\n"), 0o600))
}
