package txn

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func vectorJSON(offset int) string {
	return fmt.Sprintf(`"deletionVector":{"storageType":"u","pathOrInlineDv":"ab","offset":%d,"sizeInBytes":34,"cardinality":1}`, offset)
}

func TestAFileIsItsPathAndItsDeletionVector(t *testing.T) {
	add := func(offset int) string { return `{"add":{"path":"a",` + vectorJSON(offset) + `}}` }
	remove := func(offset int) string {
		return fmt.Sprintf(`{"remove":{"path":"a","deletionTimestamp":%d,%s}}`, time.Now().UnixMilli(), vectorJSON(offset))
	}
	s := newTable(t)
	foreign(t, s, 1, add(0), `{"add":{"path":"b","deletionVector":{"storageType":"i","pathOrInlineDv":"cd","sizeInBytes":4,"cardinality":2}}}`, `{"add":{"path":"c"}}`)
	foreign(t, s, 2, add(1), remove(0))
	foreign(t, s, 3, remove(1), add(2))
	for range 3 { // The commits, their checkpoint, and one made from that.
		got := open(t, s).snapshot
		ids := []string{got.files["a"].DeletionVector.ID(), got.files["b"].DeletionVector.ID(), got.files["c"].DeletionVector.ID()}
		for removed := range got.Tombstones() {
			ids = append(ids, removed.DeletionVector.ID())
		}
		slices.Sort(ids[3:])
		if want := []string{"uab@2", "icd", "", "uab@0", "uab@1"}; !slices.Equal(ids, want) {
			t.Errorf("got %q, want %q", ids, want)
		}
		cleanUp(t, s)
	}
	foreign(t, s, 4, remove(2))
	wantFiles(t, open(t, s), "b", "c")
}

func TestARewriteLosesToANewDeletionVector(t *testing.T) {
	s := newTable(t)
	l := open(t, s)
	must(t, try(t, l, appending("a")))
	foreign(t, s, 2, `{"remove":{"path":"a"}}`, `{"add":{"path":"a",`+vectorJSON(1)+`}}`)
	wantError(t, try(t, l, rearranging("a", "b")), ErrConflict)

	must(t, try(t, l, &Transaction{Replaces: []*Add{l.snapshot.files["a"].Add()}, Adds: []*Add{{Path: "b"}}}))
	wantFiles(t, open(t, s), "b")
}

func TestChangingAVectorRemovesTheOldOne(t *testing.T) {
	old := &Add{Path: "a", PartitionValues: StringMap{"p": "1", "q": ""}}
	changed := *old
	changed.DeletionVector = &DeletionVector{StorageType: "i", PathOrInlineDV: "cd"}
	text, err := encodeActions((&Transaction{Replaces: []*Add{old}, Adds: []*Add{&changed}}).Actions())
	must(t, err)
	add, remove, _ := strings.Cut(string(text), "\n")
	if !strings.Contains(add, `"pathOrInlineDv":"cd"`) || strings.Contains(remove, "deletionVector") || !strings.Contains(remove, `"partitionValues":{"p":"1","q":null}`) {
		t.Errorf("got %s", text)
	}
}

func TestTurningVectorsOnRaisesTheProtocol(t *testing.T) {
	for protocol, want := range map[string]string{
		`"minReaderVersion":1,"minWriterVersion":2`: "{3 7 [deletionVectors] [appendOnly invariants deletionVectors]}",
		`"minReaderVersion":2,"minWriterVersion":5`: "{3 7 [columnMapping deletionVectors] " +
			"[appendOnly invariants checkConstraints changeDataFeed generatedColumns columnMapping deletionVectors]}",
		`"minReaderVersion":1,"minWriterVersion":7,"writerFeatures":["domainMetadata"]`: "{3 7 [deletionVectors] [domainMetadata deletionVectors]}",
	} {
		s := newTable(t)
		foreign(t, s, 1, `{"protocol":{`+protocol+`}}`)
		l, hiding := open(t, s), appending("a")
		hiding.Adds[0].DeletionVector = &DeletionVector{StorageType: "i", PathOrInlineDV: "cd"}
		wantMessage(t, try(t, l, hiding), vectorsProperty)
		must(t, try(t, l, &Transaction{Metadata: metadata("long", "", vectorsProperty+"=true")}))
		if got := fmt.Sprint(*open(t, s).snapshot.protocol); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		must(t, try(t, l, hiding))
	}
}
