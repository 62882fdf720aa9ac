package ingest_test

import (
	"hash/crc32"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

func TestOnlyCommittedTransactionsLand(t *testing.T) {
	s := newSite(t, 1)
	producer := s.Client(kgo.TransactionalID("producer"))
	begin := func(first, end int) {
		s.Must(producer.BeginTransaction())
		s.Must(producer.ProduceSync(t.Context(), s.Numbered(brokertest.Topic, first, end)...).FirstErr())
	}
	begin(100, 103)
	s.Must(producer.EndTransaction(t.Context(), kgo.TryAbort))
	begin(0, 5)
	s.Must(producer.EndTransaction(t.Context(), kgo.TryCommit))
	begin(200, 204)
	s.Must(producer.EndTransaction(t.Context(), kgo.TryAbort))
	begin(5, 10)

	r := s.start("until_caught_up=true")
	s.Must(r.end())
	s.expect(numbered(0, 5)...)
	r.awaitMetric(3, "records_total", "marker")
	r.awaitMetric(7, "skipped_offsets_total")

	s.Must(producer.EndTransaction(t.Context(), kgo.TryCommit))
	s.Must(s.catchUp())
	s.expect(numbered(0, 10)...)
}

func TestCompactionGapsAndTombstonesAreCounted(t *testing.T) {
	s := newSite(t, 1)
	s.Must(s.CreateTopic("compacted", 1, map[string]string{"cleanup.policy": "compact"}))
	records := s.Numbered("compacted", 0, 6)
	records[4].Value = nil
	for i, key := range "abbbcd" {
		records[i].Key = []byte{byte(key)}
		s.Produce(records[i])
	}
	s.Compact()
	r := s.start("topics=compacted", "until_caught_up=true")
	s.Must(r.end())
	s.expect(`{"seq":0}`, `{"seq":3}`, `{"seq":5}`)
	r.awaitMetric(1, "records_total", "tombstone")
	r.awaitMetric(2, "skipped_offsets_total")
}

// failFetches keeps a running replica from reading the site's topic until the fault is removed.
func (s *site) failFetches() *kfake.FaultHandle {
	s.t.Helper()
	fault := s.Fault(kfake.Fault{
		Keys: []kmsg.Key{kmsg.Fetch}, TopicID: s.TopicInfo(brokertest.Topic).TopicID, Err: kerr.NotLeaderForPartition, Count: -1,
	})
	s.Must(fault.Wait(s.t.Context(), 1))
	return fault
}

func TestAJumpStopsOnlyItsPipeline(t *testing.T) {
	t.Parallel()
	for cause, jump := range map[string]func(*site){
		"retention deleted offsets 10 to 14": func(s *site) {
			fault := s.failFetches()
			s.Fill(10, 20)
			s.Must(s.DeleteRecords(brokertest.Topic, 0, 15))
			fault.Remove()
		},
		"was deleted and made again": func(s *site) {
			s.Must(s.DeleteTopic(brokertest.Topic))
			s.Must(s.CreateTopic(brokertest.Topic, 1, nil))
			s.Fill(100, 120)
		},
		"was truncated to offset 4": func(s *site) { // A new leader says that the last one's log ended sooner.
			s.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				return epochEndsAt(request, 4), nil, true
			})
			s.Must(s.MoveTopicPartition(brokertest.Topic, 0, 0))
		},
	} {
		t.Run(cause, func(t *testing.T) {
			s := newSite(t, 1)
			s.Must(s.CreateTopic("other", 1, nil))
			s.Fill(0, 10)
			r, other := s.pair()
			s.await(numbered(0, 10)...)
			jump(s)
			r.awaitReadiness(http.StatusServiceUnavailable, cause)
			r.awaitReadiness(http.StatusServiceUnavailable, "offsets reset")
			r.awaitLog(cause)
			r.awaitMetric(1, "pipeline_stopped", `"events"`)

			s.Produce(s.Numbered("other", 0, 5)...)
			r.awaitMetric(5, "records_total", `"row"`, `"other"`)
			r.awaitMetric(0, "pipeline_stopped", `"other"`)
			tabletest.Expect(t, other, numbered(0, 5))
			s.expect(numbered(0, 10)...)
			s.Must(r.stop())
		})
	}
}

func TestATruncationIsNoticedAfterTheLogHasGrownAgain(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 10)
	s.Must(s.catchUp())
	s.Must(s.MoveTopicPartition(brokertest.Topic, 0, 0))
	s.Fill(10, 20)
	s.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		s.KeepControl()
		return epochEndsAt(request, 4), nil, true
	})
	s.expectError(s.catchUp(), "was truncated to offset 4", "offsets reset")
	s.expect(numbered(0, 10)...)
}

func epochEndsAt(request kmsg.Request, offset int64) kmsg.Response {
	response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
	response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
		Topic: brokertest.Topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: offset}},
	}}
	return response
}

// emptyBatch is what compaction leaves of a partition's last batch: its header, with the offsets that it had.
func emptyBatch(first, last int64) []byte {
	batch := kmsg.RecordBatch{FirstOffset: first, Magic: 2, LastOffsetDelta: int32(last - first), ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1}
	const lengthEnd, crcEnd = 12, 21
	text := batch.AppendTo(nil)
	batch.Length, batch.CRC = int32(len(text)-lengthEnd), int32(crc32.Checksum(text[crcEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return batch.AppendTo(nil)
}

func TestARunCatchesUpWithAPartitionThatEndsInAnEmptyBatch(t *testing.T) {
	s := newSite(t, 1)
	s.Fill(0, 3)
	s.Must(s.catchUp())
	s.Fill(3, 6)
	s.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		s.KeepControl()
		topics := request.(*kmsg.FetchRequest).Topics
		if len(topics) == 0 || topics[0].Partitions[0].FetchOffset != 3 {
			return nil, nil, false
		}
		partition := kmsg.NewFetchResponseTopicPartition()
		partition.HighWatermark, partition.LastStableOffset, partition.RecordBatches = 6, 6, emptyBatch(3, 5)
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Topic: topics[0].Topic, TopicID: topics[0].TopicID, Partitions: []kmsg.FetchResponseTopicPartition{partition}}}
		return response, nil, true
	})
	r := s.start("until_caught_up=true")
	s.Must(r.end())
	r.awaitMetric(3, "skipped_offsets_total")
	s.expect(numbered(0, 3)...)
}
