package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInspectDrawsEachFile(t *testing.T) {
	dir, picture := t.TempDir(), filepath.Join(t.TempDir(), "index.html")
	rows := tempFile(t, "rows.json", `{"a":1,"b":"x","c":1}`, `{"a":2,"b":"y","c":2}`)
	succeeds(t, "load", dir, rows, "--columns-to-index", "a,b", "--staging-size", "0")
	succeeds(t, "load", dir, rows, "--staging-size", "1GB")
	for flags, want := range map[string][2]int{"--axes b,a": {1, 1}, "--axes b --revision 0": {0, 1}} {
		succeeds(t, append([]string{"inspect", dir, "--html", picture}, strings.Fields(flags)...)...)
		text, err := os.ReadFile(picture)
		got := [2]int{strings.Count(string(text), `<rect class="indexed"`), strings.Count(string(text), `<rect class="staged"`)}
		if expectWords(t, string(text), "over b and a"); err != nil || got != want {
			t.Errorf("%s drew %d indexed and staged files, want %d: %v", flags, got, want, err)
		}
	}
	fails(t, 2, `"c" is not an indexed column`, "inspect", dir, "--html", picture, "--axes", "a,c")
	fails(t, 2, "--axes goes with --html", "inspect", dir, "--axes", "a,b")
	fails(t, 1, "no such file", "inspect", dir, "--html", filepath.Join(dir, "missing", "index.html"))
}
