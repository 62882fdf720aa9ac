package ingest_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
)

// underEachProtocol gives test a way to start replicas that notice a rebalance quickly.
func underEachProtocol(t *testing.T, partitions int32, test func(s *site, start func(...string) *replica)) {
	t.Helper()
	t.Parallel()
	for _, protocol := range []string{"classic", "consumer"} {
		t.Run(protocol, func(t *testing.T) {
			s := newSite(t, partitions)
			heartbeats := s.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ConsumerGroupHeartbeat}, Observe: true, Count: -1})
			test(s, func(settings ...string) *replica {
				return s.start(append(settings, "kafka.group_protocol="+protocol, "kafka.session_timeout=2s")...)
			})
			if isNew := heartbeats.Hits() > 0; isNew != (protocol == "consumer") {
				t.Error("the replicas spoke the other protocol")
			}
		})
	}
}

// awaitGroup waits until the group has so many members, and so many of them have partitions.
func (s *site) awaitGroup(members, working int) {
	s.t.Helper()
	s.eventually("the group settles", func() bool {
		group, busy := s.GroupInfo("replicas"), 0
		if group == nil {
			return false
		}
		for _, member := range group.Members {
			busy += min(member.NumAssigned(), 1)
		}
		return len(group.Members) == members && busy == working && group.NumAssigned() == len(s.PartitionInfos(brokertest.Topic))
	})
}

func TestReplicasComeAndGo(t *testing.T) {
	underEachProtocol(t, 4, func(s *site, start func(...string) *replica) {
		first := start("staging.size=2KiB")
		s.Fill(0, 100)
		second := start("staging.size=2KiB")
		s.Fill(100, 200)
		s.awaitGroup(2, 2)
		s.Fill(200, 300)
		s.await(numbered(0, 300)...)
		for _, r := range []*replica{first, second} {
			s.eventually("each replica has done a share", func() bool { return r.metric("records_total", `"row"`) > 0 })
		}
		s.Fill(300, 400)
		s.Must(first.stop())
		s.Fill(400, 500)
		s.await(numbered(0, 500)...)
	})
}

func TestASpareReplicaIsReadyAndTakesOver(t *testing.T) {
	underEachProtocol(t, 1, func(s *site, start func(...string) *replica) {
		working := start()
		s.awaitGroup(1, 1)
		spare := start()
		s.awaitGroup(2, 1)
		spare.awaitReadiness(http.StatusOK, "ok")
		s.Fill(0, 10)
		s.await(numbered(0, 10)...)
		s.Must(working.stop())
		s.Fill(10, 20)
		s.await(numbered(0, 20)...)
	})
}

func TestReplicasCatchUpTogether(t *testing.T) {
	underEachProtocol(t, 2, func(s *site, start func(...string) *replica) {
		s.Fill(0, 100)
		for _, r := range []*replica{start("until_caught_up=true"), start("until_caught_up=true"), start("until_caught_up=true")} {
			s.Must(r.end())
			s.expect(numbered(0, 100)...)
		}
	})
}

func TestAddedPartitionsAreReadFromTheirStart(t *testing.T) {
	underEachProtocol(t, 1, func(s *site, start func(...string) *replica) {
		start("start=latest")
		s.awaitGroup(1, 1)
		s.Fill(0, 10)
		s.await(numbered(0, 10)...)
		_, err := s.Admin().CreatePartitions(s.t.Context(), 2, brokertest.Topic)
		s.Must(err)
		s.Fill(10, 40)
		s.await(numbered(0, 40)...)
	})
}

func TestTheClientIsToldOfAddedPartitions(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 10)
	s.start("kafka.group_protocol=classic", "kafka.metadata_interval=7s") // Its own next look is beyond the test's patience.
	s.await(numbered(0, 10)...)
	_, err := s.Admin().CreatePartitions(t.Context(), 1, brokertest.Topic)
	s.Must(err)
	s.Fill(10, 30)
	s.await(numbered(0, 30)...)
}

func TestAFencedReplicaDropsItsBatchAndCarriesOn(t *testing.T) {
	s := newSite(t, 2)
	s.Fill(0, 10)
	s.Must(s.catchUp())
	s.Fill(10, 20)
	s.Send("not JSON")
	gate := newGate(t)
	paused := s.start("hooks.gate.url=" + gate.URL)
	s.eventually("the commit is held up", gate.isReached)
	s.Must(s.catchUp("group=usurper"))
	gate.open()
	paused.awaitLog("dropping uncommitted records")
	s.Fill(20, 30)
	s.await(numbered(0, 30)...)
	paused.awaitMetric(10, "records_total", `"row"`)
	s.expectLetters("offset", `{"offset":10}`)
}

func TestAReplicaThatTheGroupExpelsRejoins(t *testing.T) {
	s := newSite(t, 2)
	s.Fill(0, 10)
	r := s.start("kafka.session_timeout=1s")
	s.await(numbered(0, 10)...)
	s.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Heartbeat}, Err: kerr.UnknownMemberID})
	r.awaitLog("the group took this replica's partitions away")
	s.Fill(10, 20)
	s.await(numbered(0, 20)...)
}

func TestOffsetsAreMirroredToKafka(t *testing.T) {
	underEachProtocol(t, 1, func(s *site, start func(...string) *replica) {
		mirrored := func() int64 { return s.GroupInfo("replicas").Commits[brokertest.Topic][0].Offset }
		s.Fill(0, 10)
		r := start()
		s.awaitGroup(1, 1)
		s.eventually("the group has the table's offset", func() bool { return mirrored() == 10 })
		s.Must(r.stop())
		s.Fill(10, 20)
		s.Must(start("until_caught_up=true").end())
		s.eventually("the group has the last commit's offset", func() bool { return mirrored() == 20 })
	})
}

func TestLatestIsPinnedBeforeThereIsATable(t *testing.T) {
	s := newSite(t, 2)
	s.Fill(0, 10)
	s.Must(s.catchUp("start=latest"))
	s.Fill(10, 11) // The other partition stays idle through the first commit.
	s.Must(s.catchUp("start=latest"))
	s.Fill(11, 14)
	s.Must(s.catchUp())
	s.expect(numbered(10, 14)...)
}

func TestStartingAtATime(t *testing.T) {
	s := newSite(t, 2)
	records, midnight := s.Numbered(brokertest.Topic, 0, 10), time.Now().UTC().Truncate(24*time.Hour)
	for i, r := range records {
		r.Timestamp = midnight.Add(time.Duration(i-9) * time.Minute)
		s.Produce(r)
	}
	s.Must(s.catchUp("start=" + midnight.Format(time.DateOnly)))
	s.Fill(10, 12)
	s.Must(s.catchUp())
	s.expect(numbered(9, 12)...)
}

func TestTheSameTopicUnderAnotherAppIDIsRefused(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 10)
	s.Must(s.catchUp())
	s.expectError(s.start("app_id=second").end(), `under app-id "qbeast-ingest"`, "offsets import")

	elsewhere := siteOf(t, brokertest.Start(t, 1))
	elsewhere.table = s.table
	elsewhere.Fill(10, 20)
	s.Must(elsewhere.catchUp("app_id=second"))
	s.expect(numbered(0, 20)...)
}
