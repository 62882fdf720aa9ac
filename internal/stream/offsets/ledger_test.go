package offsets_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

var (
	p0, p1 = offsets.Partition{Topic: "t"}, offsets.Partition{Topic: "t", Number: 1}
	ledger = offsets.Ledger{App: "app"}
)

// metadataOf is of topic t, with one partition.
func metadataOf(id int64, extent offsets.Extent) *offsets.Metadata {
	return &offsets.Metadata{Extents: map[offsets.Partition]offsets.Extent{p0: extent}, IDs: map[string]int64{"t": id}}
}

// expectAfter applies advances as a commit would.
func expectAfter(t *testing.T, stored txn.AppVersions, advances []txn.Advance, err error, want txn.AppVersions) {
	t.Helper()
	got := txn.AppVersions{}
	maps.Copy(got, stored)
	for _, a := range advances {
		if got[a.AppID] = a.To; a.From != stored.Of(a.AppID) {
			t.Errorf("%+v would be fenced", a)
		}
	}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}

func TestEntriesAreOnlyOurLiveOffsets(t *testing.T) {
	got := offsets.Entries(txn.AppVersions{
		"a/b/t/10": 1, "a/b/t/2": 2, "a/b/t/id": 7, "a/b/t/2/dead": 3,
		"old/t/0": 4, "old/t/id": -1, "spark/job/0": 5, "kafka-delta-ingest-0": 6,
	})
	if want := "[{a/b t/2 2} {a/b t/10 1}]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestCheck(t *testing.T) {
	stored := txn.AppVersions{"app/t/0": 9, "app/t/id": 7}
	for _, c := range []struct {
		name          string
		ledger        offsets.Ledger
		id, start, hw int64
		want          string
	}{
		{"caught up", ledger, 7, 0, 10, ""},
		{"retention has reached the next offset", ledger, 7, 10, 20, ""},
		{"retention has passed it", ledger, 7, 11, 20, "retention deleted offsets 10 to 10"},
		{"truncated", ledger, 7, 0, 9, "truncated to offset 9"},
		{"made again", ledger, 8, 0, 20, "made again"},
		{"a broker without IDs", ledger, 0, 0, 20, ""},
		{"another app-id", offsets.Ledger{App: "new"}, 7, 0, 20, `under app-id "app"`},
		{"another app-id and cluster", offsets.Ledger{App: "new"}, 8, 5, 20, ""},
	} {
		err := c.ledger.Check(stored, metadataOf(c.id, offsets.Extent{Start: c.start, End: c.hw, HighWatermark: c.hw}), stored)
		if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestAnotherReplicasProgressIsNoJump(t *testing.T) {
	before, after := txn.AppVersions{"app/t/0": 4, "app/t/id": 7}, txn.AppVersions{"app/t/0": 30, "app/t/id": 7}
	if err := ledger.Check(before, metadataOf(7, offsets.Extent{Start: 10, End: 20, HighWatermark: 20}), after); err != nil {
		t.Error(err)
	}
}

func TestACommitRecordsTheTopicAndIsFencedByIt(t *testing.T) {
	moves := []offsets.Move{{Partition: p0, From: txn.None, To: 4, Epoch: offsets.NoEpoch}}
	advances, err := (offsets.Progress{Ledger: ledger, Moves: moves, TopicIDs: map[string]int64{"t": 7}}).Advances(nil)
	expectAfter(t, nil, advances, err, txn.AppVersions{"app/t/0": 4, "app/t/id": 7})
	for _, stored := range []txn.AppVersions{{"app/t/id": 8}, {"app/t/id": -1}, {"other/t/id": 7, "other/t/1": 0}} {
		if _, err := (offsets.Progress{Ledger: ledger, Moves: moves, TopicIDs: map[string]int64{"t": 7}}).Advances(stored); !errors.Is(err, txn.ErrFenced) {
			t.Errorf("a table with %v gave %v", stored, err)
		}
	}
}

func TestTheFirstPinDecidesAndTheFirstCommitRecordsIt(t *testing.T) {
	s, err := local.New(t.TempDir())
	for _, next := range []int64{10, 20} {
		err = errors.Join(err, ledger.Pin(t.Context(), s.Create, []string{"t"}, map[offsets.Partition]int64{p0: next, p1: 0}, metadataOf(7, offsets.Extent{})))
	}
	pinned, openErr := offsets.Open(t.Context(), s, "app", nil, []string{"t"})
	if err := errors.Join(err, openErr); err != nil || pinned.Last(nil, p0) != 9 {
		t.Fatalf("the pinned offset is %d: %v", pinned.Last(nil, p0), err)
	}
	advances, err := (offsets.Progress{Ledger: pinned, Moves: []offsets.Move{{Partition: p0, From: 9, To: 12, Epoch: offsets.NoEpoch}}, TopicIDs: map[string]int64{"t": 7}}).Advances(nil)
	expectAfter(t, nil, advances, err, txn.AppVersions{"app/t/0": 12, "app/t/1": -1, "app/t/id": 7})
}

func TestAResetForgetsThePartitionsThatANewTopicLacks(t *testing.T) {
	stored := txn.AppVersions{"app/t/0": 9, "app/t/1": 9, "app/t/id": 7, "app/u/1": 9, "app/u/id": 5}
	advances, err := ledger.Set(stored, map[offsets.Partition]int64{p0: 3}, metadataOf(8, offsets.Extent{}), "")
	expectAfter(t, stored, advances, err, txn.AppVersions{"app/t/0": 2, "app/t/1": -1, "app/t/id": 8, "app/u/1": 9, "app/u/id": 5})
}

func TestOnlyAnImportTakesATopicFromAnotherAppID(t *testing.T) {
	stored, next := txn.AppVersions{"old/t/0": 9, "old/t/id": 7}, map[offsets.Partition]int64{p0: 10}
	advances, err := ledger.Set(stored, next, metadataOf(7, offsets.Extent{}), "old")
	expectAfter(t, stored, advances, err, txn.AppVersions{"old/t/0": 9, "old/t/id": -1, "app/t/0": 9, "app/t/id": 7})
	if _, err := ledger.Set(stored, next, metadataOf(7, offsets.Extent{}), ""); err == nil {
		t.Error("a reset gave the topic a second app-id")
	}
	if _, err := ledger.Set(stored, next, metadataOf(8, offsets.Extent{}), "old"); err == nil {
		t.Error("another topic's offsets were imported")
	}
}

func TestTheLongestTopicNamesArePinnedApart(t *testing.T) {
	s, err := local.New(t.TempDir())
	a, b := offsets.Partition{Topic: strings.Repeat("t", 248) + "a"}, offsets.Partition{Topic: strings.Repeat("t", 248) + "b"}
	topics := []string{a.Topic, b.Topic}
	pinErr := ledger.Pin(t.Context(), s.Create, topics, map[offsets.Partition]int64{a: 10, b: 20}, &offsets.Metadata{})
	pinned, openErr := offsets.Open(t.Context(), s, "app", nil, topics)
	if err := errors.Join(err, pinErr, openErr); err != nil || pinned.Last(nil, a) != 9 || pinned.Last(nil, b) != 19 {
		t.Errorf("the pinned offsets are %d and %d: %v", pinned.Last(nil, a), pinned.Last(nil, b), err)
	}
}

func TestALeaderEpochAppliesOnlyToItsOwnOffset(t *testing.T) {
	progress := offsets.Progress{Ledger: ledger, Moves: []offsets.Move{{Partition: p0, From: txn.None, To: 1 << 40, Epoch: 3}}, TopicIDs: map[string]int64{"t": 7}}
	advances, err := progress.Advances(nil)
	stored := txn.AppVersions{"app/t/0": 1 << 40, "app/t/0/epoch": 3 << 22, "app/t/id": 7}
	expectAfter(t, nil, advances, err, stored)
	if at := ledger.Position(stored, p0); at.Epoch != 3 {
		t.Errorf("the position is %+v", at)
	}

	advances, err = ledger.Set(stored, map[offsets.Partition]int64{p0: 1}, metadataOf(7, offsets.Extent{}), "")
	expectAfter(t, stored, advances, err, txn.AppVersions{"app/t/0": 0, "app/t/0/epoch": -1, "app/t/id": 7})
	stored["app/t/0"]++
	if at := ledger.Position(stored, p0); at.Epoch != offsets.NoEpoch {
		t.Errorf("after a commit without an epoch, the position is %+v", at)
	}
}
