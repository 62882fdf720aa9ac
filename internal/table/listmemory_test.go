package table

import (
	"fmt"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func TestBatchesMakeRoomForTheListOfFiles(t *testing.T) {
	const mib = 1 << 20
	files := make([]*File, 1000)
	for i := range files {
		files[i] = &File{File: txn.Pack(&txn.Add{Path: fmt.Sprint(i), Stats: strings.Repeat("x", 10_000)})}
	}
	var s Snapshot
	s.replaceFiles(nil, files)
	if large, small := s.BatchMemory(64*mib), s.BatchMemory(4*mib); large != 60*mib || small != mib {
		t.Errorf("10 MB of files leave %d bytes of 64 MiB, and %d of 4 MiB", large, small)
	}
	s.replaceFiles(files[10:], nil)
	if got := s.BatchMemory(64 * mib); got != 64*mib {
		t.Errorf("ten files leave %d bytes of 64 MiB", got)
	}
}
