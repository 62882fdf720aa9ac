package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// cli runs a command line in this process.
func cli(t *testing.T, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	var out, errOut strings.Builder
	code = execute(t.Context(), args, &out, &errOut)
	return out.String(), errOut.String(), code
}

// succeeds runs a command line that must exit with 0, and returns its standard output.
func succeeds(t *testing.T, args ...string) string {
	t.Helper()
	stdout, stderr, code := cli(t, args...)
	if code != 0 {
		t.Fatalf("%q exited with %d: %s", args, code, stderr)
	}
	return stdout
}

// fails runs a command line that must exit with code, and give the reason.
func fails(t *testing.T, code int, reason string, args ...string) {
	t.Helper()
	if _, stderr, got := cli(t, args...); got != code || !strings.Contains(stderr, reason) {
		t.Errorf("%q exited with %d and %q, want %d and %q", args, got, stderr, code, reason)
	}
}

// tempFile writes lines to a new file of that name, and returns its path.
func tempFile(t *testing.T, name string, lines ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestABadCommandLineExitsWith2(t *testing.T) {
	fails(t, 2, "unknown flag: --cube", "load", t.TempDir(), tempFile(t, "rows.json", "{}"), "--cube", "1")
	if help := succeeds(t, "--help"); !strings.Contains(help, "optimize") {
		t.Errorf("the help lists no optimize: %s", help)
	}
}

func TestWrongArgumentsAreShownBesideTheRightOnes(t *testing.T) {
	fails(t, 2, "query takes TABLE, and was given no argument", "query")
	fails(t, 2, `chart takes TABLE 'SPEC', and was given ["t" "count" "by" "x"]`, "chart", "t", "count", "by", "x")
	fails(t, 2, `run takes only flags, and was given ["ingest.yaml"]`, "run", "ingest.yaml")
	fails(t, 2, `unknown command "shw"`, "offsets", "shw")
}

func TestARepeatedFlagLosesNoValue(t *testing.T) {
	dir := t.TempDir()
	succeeds(t, "load", dir, tempFile(t, "rows.json", `{"x":1,"y":1}`, `{"x":2,"y":1}`), "--columns-to-index", "x", "--columns-to-index", "y")
	says(t, "x:linear,y:linear", "inspect", dir)
	for _, command := range []string{"query", "delete"} {
		fails(t, 2, "only once", command, dir, "--where", "x = 1", "--where", "y = 1")
	}
	says(t, "2", "query", dir, "--count")
}
