package main

import (
	"strings"
	"testing"
)

func TestVersionIsTheLinkersOrElseGos(t *testing.T) {
	if got := succeeds(t, "--version"); !strings.HasPrefix(got, "qbeast-ingest version ") {
		t.Errorf("got %q", got)
	}
	version = "v1.2.3"
	t.Cleanup(func() { version = "" })
	if got, want := succeeds(t, "--version"), "qbeast-ingest version v1.2.3\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
