package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var shapeFlags = []string{
	"--set", "shape.columns.hash=substring(hmac(email), 1, 8)", "--set", "shape.columns.n=CAST(count AS BIGINT)",
	"--set", "shape.where=seq <> 1 OR _rescued_data IS NOT NULL", "--set", "shape.drop=email,count", "--set", "shape.hmac_key=Jefe",
}

// The hash is that of test case 2 in RFC 4231.
const (
	privateText = "what do ya want for nothing?"
	privateHash = "5bdcc146"
)

func TestRunReplayAndLoadShapeAlike(t *testing.T) {
	s, record := newStream(t, 1), func(seq, count string) string {
		return `{"seq":` + seq + `,"email":"` + privateText + `","count":"` + count + `"}`
	}
	s.Send(record("0", "5"), record("1", "6"), record("2.5", "7"))
	_, log, code := cli(t, s.catchUp(append([]string{"--set", "types.seq=long"}, shapeFlags...)...)...)
	if code != 0 {
		t.Fatal(log)
	}
	fails(t, 2, "hmac", "dead-letters", "replay", s.table)
	succeeds(t, "dead-letters", "replay", s.table, "--set", "shape.hmac_key=Jefe", "--set", "on_error=rescue")
	succeeds(t, "load", s.table, tempFile(t, "rows.csv", "seq,email,count", "3,"+privateText+",8", "1,x,9"), "--set", "shape.hmac_key=Jefe")
	expectWords(t, succeeds(t, "query", s.table, "--where", "hash = '"+privateHash+"' AND n IN (5, 7, 8)", "--count"), "3")
	stored := log + succeeds(t, "query", s.table)
	commits, _ := filepath.Glob(filepath.Join(s.table, "_delta_log", "*.json"))
	for _, commit := range commits {
		text, _ := os.ReadFile(commit)
		stored += string(text)
	}
	if len(commits) == 0 || strings.Contains(stored, "what do") || strings.Contains(stored, "Jefe") {
		t.Errorf("a private value is in %s", stored)
	}
}

func TestALetterWithoutItsRecordKeepsItsReason(t *testing.T) {
	s := newStream(t, 1)
	s.Send(`{"seq":0,"email":"a","count":"5"}`, `{"seq":2,"email":"`+privateText+`","count":"many"}`)
	succeeds(t, s.catchUp(append([]string{"--set", "dead_letters.omit_record=true"}, shapeFlags...)...)...)
	cli(t, "dead-letters", "replay", s.table, "--set", "shape.hmac_key=Jefe")
	letter := succeeds(t, "query", filepath.Join(s.table, "_dead_letters"), "--output", "json")
	if !strings.Contains(letter, `"value":null`) || !strings.Contains(letter, "shape.columns.n") || strings.Contains(letter, "many") {
		t.Errorf("the letter is %s", letter)
	}
}
