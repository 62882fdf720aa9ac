package load

import (
	"fmt"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inputfile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func TestTheLedgerStaysShortAndKeepsEveryVersion(t *testing.T) {
	s, heads := storetest.NewMemory(), []int64{txn.None}
	file := func(i int) inputfile.Origin { return inputfile.Origin{Location: fmt.Sprint("/", i), Size: int64(i)} }
	const loads = 200
	for i := range loads {
		entry := ledgerEntry{store: s, before: &ledger{}, files: []inputfile.Origin{file(i)}}
		err := entry.write(t.Context(), txn.AppVersions{ledgerApp: heads[i]})
		if err != nil {
			t.Fatal(err)
		}
		heads = append(heads, entry.written.To)
	}
	for count, head := range heads {
		l, err := readLedger(t.Context(), s, head)
		if err != nil || len(l.pages) > 7 {
			t.Fatalf("after %d loads: %d pages, %v", count, len(l.pages), err)
		}
		for i := range loads {
			if loaded, found := l.find(file(i)); found != (i < count) || found && loaded.Size != int64(i) {
				t.Fatalf("after %d loads, file %d is %v, %v", count, i, loaded, found)
			}
		}
	}
}
