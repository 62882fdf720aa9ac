package main

import (
	"fmt"
	"path/filepath"
	"testing"
)

// grownTable has two appends in each of revisions 1 and 2, and then a staged one.
func grownTable(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for _, cubeSize := range []string{"100", "100", "200", "200"} {
		succeeds(t, "load", dir, sales(t, 0, 200), "--columns-to-index", "id,price", "--cube-size", cubeSize, "--staging-size", "0")
	}
	succeeds(t, "load", dir, sales(t, 0, 200))
	return dir
}

func TestOptimizeRewritesWhatItIsAskedToOnce(t *testing.T) {
	dir := grownTable(t)
	for _, step := range []struct {
		flags           []string
		says            string
		version, staged int64
	}{
		{nil, "as 400 rows", 5, 200},
		{[]string{"--revision", "1"}, "as 400 rows", 6, 200},
		{[]string{"--revision", "0"}, "1 file as 200 rows", 7, 0},
		{[]string{"--all"}, "as 600 rows", 8, 0},
	} {
		args := append([]string{"optimize", dir}, step.flags...)
		says(t, step.says, args...)
		says(t, "Nothing to do.", args...)
		wantTable(t, dir, step.version, step.staged, 1000-step.staged)
	}
	fails(t, 2, "no revision 9; it has [0 1 2]", "optimize", dir, "--revision", "9")
	fails(t, 2, "none of the others", "optimize", dir, "--revision", "1", "--all")
	fails(t, 1, "no Delta table", "optimize", t.TempDir())
}

func TestOptimizeAllLeavesNothingToDo(t *testing.T) {
	dir := grownTable(t)
	succeeds(t, "optimize", dir, "--all")
	says(t, "Nothing to do.", "optimize", dir, "--all")
	wantTable(t, dir, 7, 0, 1000)
}

func TestOptimizeTakesNamedFiles(t *testing.T) {
	dir := t.TempDir()
	for range 3 {
		succeeds(t, "load", dir, sales(t, 0, 10), "--columns-to-index", "id")
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*.parquet"))
	says(t, "Rewrote 2 files", "optimize", dir, "--file", files[0], filepath.Base(files[1]), files[0])
	fails(t, 2, "not a data file of the table", "optimize", dir, "--file", files[0])
	wantTable(t, dir, 3, 10, 20)
}

func TestOptimizeKeepsToFileSizes(t *testing.T) {
	dir := t.TempDir()
	load := func(rows int) {
		succeeds(t, "load", dir, sales(t, 0, rows), "--columns-to-index", "id,price", "--staging-size", "0")
	}
	load(10_000)
	large := inspected(t, dir).Indexed.Bytes
	load(10)
	load(10)
	says(t, "Rewrote 2 files as 20 rows in 1 file", "optimize", dir, "--min-file-size", fmt.Sprint(large/2))
	says(t, "Nothing to do.", "optimize", dir, "--min-file-size", fmt.Sprint(large/2))

	succeeds(t, "optimize", dir)
	says(t, "as 10,020 rows", "optimize", dir, "--max-file-size", fmt.Sprint(large/4))
	says(t, "Nothing to do.", "optimize", dir, "--max-file-size", fmt.Sprint(large/4))
	if sizes := inspected(t, dir).Revisions[1].IndexMetrics.FileBytesStats.Quartiles; sizes[4] > large/4 {
		t.Errorf("a file of %d bytes became files of %v", large, sizes)
	}
}

func TestOptimizeSaysThatItLeftTheStagingArea(t *testing.T) {
	dir, rows := t.TempDir(), tempFile(t, "rows.json", `{"x":1}`)
	succeeds(t, "load", dir, rows, "--columns-to-index", "x", "--staging-size", "0")
	succeeds(t, "load", dir, rows)
	says(t, "Nothing to do.\nThe staging area holds 1 row", "optimize", dir)
}
