package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

var purchases = []string{`{"seq":0,"user":"ann","price":10}`, `{"seq":1,"user":"bob","price":2000}`, `{"seq":2,"user":"cy","price":30}`}

func loadPurchases(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	succeeds(t, "load", dir, tempFile(t, "purchases.json", purchases...), "--columns-to-index", "seq", "--staging-size", "0")
	return dir
}

func TestDeleteSaysWhatItDoes(t *testing.T) {
	dir := loadPurchases(t)
	fails(t, 2, "say which rows to delete", "delete", dir)
	fails(t, 2, `"usr"`, "delete", dir, "--where", "usr = 'bob'")
	fails(t, 1, "there is no Delta table", "delete", t.TempDir(), "--where", "TRUE")

	expectWords(t, succeeds(t, "delete", dir, "--where", "user = 'bob'", "--purge", "--dry-run"), "Would delete 1 row.", "Would rewrite 3 rows in 1 file", "Would erase 1 old file")
	tabletest.Expect(t, dir, purchases)
	expectWords(t, succeeds(t, "delete", dir, "--where", "user = 'bob'"), "Deleted 1 row.")
	tabletest.Expect(t, dir, []string{purchases[0], purchases[2]})
	expectWords(t, succeeds(t, "delete", dir, "--where", "user = 'bob'", "--purge"), "No row matches.", "Erased 1 old file")
	expectWords(t, succeeds(t, "delete", dir, "--where", "TRUE"), "Deleted 2 rows.", "Dropped 2 rows in 1 file")
	succeeds(t, "verify", dir)
}

func TestPurgeTakesReplayedLettersAndKeepsTheConditionOutOfTheLog(t *testing.T) {
	s := newStream(t, 1)
	s.Send(purchases...)
	succeeds(t, s.catchUp()...)
	s.Send(`{"seq":3,"user":"bob","price":0.5}`, "junk")
	succeeds(t, s.catchUp()...)
	succeeds(t, "schema", "alter", s.table, "--type", "price=double")
	succeeds(t, "dead-letters", "replay", s.table)

	stdout, stderr, code := cli(t, "delete", s.table, "--where", "user = 'bob' OR user = 'a secret'", "--purge")
	expectWords(t, stdout+stderr, "Deleted 2 rows.", "Time travel to the versions that had them ends.", "Not searched: 1 dead letter")
	for _, dir := range []string{s.table, filepath.Join(s.table, "_dead_letters")} {
		stored, _ := filepath.Glob(filepath.Join(dir, "*.parquet"))
		if state := tabletest.Open(t, dir).Snapshot(); code != 0 || int64(len(stored)) != state.Staged.Files+state.Indexed.Files {
			t.Errorf("it exited with %d, and left %q", code, stored)
		}
	}
	commits, _ := filepath.Glob(filepath.Join(s.table, "_delta_log", "*.json"))
	for _, commit := range commits {
		if text, err := os.ReadFile(commit); err != nil || strings.Contains(string(text), "a secret") {
			t.Errorf("%s has the condition, or the error %v", commit, err)
		}
	}

	succeeds(t, s.catchUp()...) // The offsets have stayed, so nothing is read again.
	tabletest.Expect(t, s.table, []string{purchases[0], purchases[2]})
	succeeds(t, "verify", s.table)
}

func TestADeadLetterTableTakesADeleteAndHasNoLettersOfItsOwn(t *testing.T) {
	s := newStream(t, 1)
	s.Send(purchases...)
	succeeds(t, s.catchUp()...)
	s.Send(`{"seq":3,"price":0.5}`, "junk", "bob's junk")
	succeeds(t, s.catchUp()...)
	succeeds(t, "schema", "alter", s.table, "--type", "price=double")
	succeeds(t, "dead-letters", "replay", s.table)

	letters := filepath.Join(s.table, "_dead_letters")
	fails(t, 2, "are fixed", "schema", "alter", letters, "--drop", "value")
	expectWords(t, succeeds(t, "delete", letters, "--where", "offset = 5", "--purge"), "Deleted 1 row.", "Erased 2 old files")
	tabletest.Expect(t, letters, []string{`{"offset":4}`}, "offset")
	if nested, _ := filepath.Glob(filepath.Join(letters, "_dead_letters", "*")); len(nested) > 0 {
		t.Errorf("it made %q", nested)
	}
	succeeds(t, "verify", letters)
	succeeds(t, "verify", s.table)
}

func TestSchemaAlterChangesAllOrNothing(t *testing.T) {
	dir := loadPurchases(t)
	alter := func(flags string) []string { return append([]string{"schema", "alter", dir}, strings.Fields(flags)...) }
	for flags, reason := range map[string]string{
		"":                                 "[type rename drop]",
		"--type price":                     "write COLUMN=TYPE",
		"--type price=money":               `"money"`,
		"--type cost=double":               `there is no column "cost"`,
		"--type price=timestamp_ntz":       "use timestamp",
		"--rename user":                    "write OLD=NEW",
		"--drop user --rename user=buyer":  "both dropped and changed",
		"--type user=string --drop user":   "both dropped and changed",
		"--rename user=a --rename user=b":  "two names",
		"--type seq=long --type seq=float": "two types",
		"--drop seq":                       "reindex",
	} {
		fails(t, 2, reason, alter(flags)...)
	}
	fails(t, 1, "2000", alter("--drop user --type price=decimal(5,2) --dry-run")...)
	fails(t, 1, "nothing was changed", alter("--drop user --type price=decimal(5,2)")...)

	change := alter("--drop user --type price=DECIMAL(6,2) --rename price=cost")
	expectWords(t, succeeds(t, append(change, "--dry-run")...), "Every value fits. Would rewrite 3 rows")
	tabletest.Expect(t, dir, purchases)
	expectWords(t, succeeds(t, change...), "rewrote 3 rows")
	expectWords(t, succeeds(t, change...), "Nothing to do")
	succeeds(t, "load", dir, tempFile(t, "more.json", `{"seq":3,"user":"di","price":0.5}`))
	tabletest.Expect(t, dir, []string{`{"seq":0,"cost":10.00}`, `{"seq":1,"cost":2000.00}`, `{"seq":2,"cost":30.00}`, `{"seq":3,"cost":0.50}`})
	succeeds(t, "verify", dir)
}

func TestReindexChangesOnlyTheIndex(t *testing.T) {
	dir := loadPurchases(t)
	fails(t, 2, "the table is indexed on seq:linear", "reindex", dir)
	fails(t, 2, `there is no column "cost"`, "reindex", dir, "--columns-to-index", "cost")
	expectWords(t, succeeds(t, "reindex", dir, "--columns-to-index", "user,price", "--dry-run"), "Would rewrite 3 rows")
	for _, step := range [][]string{
		{"--columns-to-index=user,price:quantiles", "on user:hashing,price:quantiles,"},
		{"--cube-size=2", "on user:hashing,price:quantiles,"},
		{"--columns-to-index=user,price", "on user:hashing,price:linear,"},
		{"--columns-to-index=auto", "Reindexed 3 rows"},
	} {
		expectWords(t, succeeds(t, "reindex", dir, step[0]), step[1])
		tabletest.Expect(t, dir, purchases)
		succeeds(t, "verify", dir)
	}
}
