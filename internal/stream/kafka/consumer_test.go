package kafka_test

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

func TestWellCompressedBatchesAreFetchedWithinTheBudget(t *testing.T) {
	const partitions, recordSize, memory = 100, 500 << 10, 4 << 20
	k := brokertest.Start(t, partitions)
	producer := k.Client(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for p := range int32(partitions) {
		k.Must(producer.ProduceSync(t.Context(), &kgo.Record{Partition: p, Value: make([]byte, recordSize)}).FirstErr())
	}

	brokers, account := connect(t, k)
	consumer, err := brokers.Join(kafka.Member{
		Group: "g", Subscription: kafka.Subscription{Topics: []string{brokertest.Topic}}, Memory: func() int64 { return memory }, Revoke: func([]offsets.Partition) {}, Lose: func() {},
		Assign: func([]offsets.Partition) (map[offsets.Partition]offsets.Position, error) { return nil, nil },
	})
	k.Must(err)
	defer consumer.Leave(t.Context())
	defer consumer.AllowRebalance()

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for read := 0; read < partitions; {
		fetches, err := consumer.Poll(ctx)
		k.Must(cmp.Or(err, ctx.Err()))
		if size := len(fetches) * recordSize; size > memory {
			t.Fatalf("one poll gave %d bytes", size)
		}
		read += len(fetches)
	}
	if problems := account.Problems(); problems != nil {
		t.Errorf("putting off a batch counts as a failure: %v", problems)
	}
}
