// Package brokertest gives a test a Kafka of its own, and ways to fill it.
package brokertest

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/demo/broker"
)

// Topic exists from the start, and is where records go unless they name another.
const Topic = "events"

// Kafka is a broker on loopback that lasts as long as the test.
type Kafka struct {
	*kfake.Cluster
	Address string
	// Down makes the broker hang up on new connections.
	Down atomic.Bool
	// ClientOptions are what a client needs to get in.
	ClientOptions []kgo.Opt

	tb testing.TB
}

// Start returns a broker whose [Topic] has that many partitions.
func Start(tb testing.TB, partitions int32, options ...kfake.Opt) *Kafka {
	tb.Helper()
	k := &Kafka{tb: tb}
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	k.Must(err)
	k.Address = listener.Addr().String()
	k.Cluster, err = broker.Start(k.Address, append(options, kfake.SeedTopics(partitions, Topic),
		kfake.ListenFn(func(_, _ string) (net.Listener, error) { return door{listener, &k.Down}, nil }))...)
	k.Must(err)
	tb.Cleanup(k.Close)
	return k
}

type door struct {
	net.Listener
	shut *atomic.Bool
}

func (d door) Accept() (net.Conn, error) {
	for {
		connection, err := d.Listener.Accept()
		if err != nil || !d.shut.Load() {
			return connection, err
		}
		connection.Close()
	}
}

// Must ends the test on an error.
func (k *Kafka) Must(err error) {
	if k.tb.Helper(); err != nil {
		k.tb.Fatal(err)
	}
}

// Client returns a new client, which knows the topics as they are now.
func (k *Kafka) Client(options ...kgo.Opt) *kgo.Client {
	k.tb.Helper()
	client, err := kgo.NewClient(append(append(options, k.ClientOptions...),
		kgo.SeedBrokers(k.Address), kgo.DefaultProduceTopic(Topic), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	k.Must(err)
	k.tb.Cleanup(client.Close)
	return client
}

// Admin is [Kafka.Client] for administration.
func (k *Kafka) Admin() *kadm.Client { return kadm.NewClient(k.Client()) }

// Produce returns once the broker has the records.
func (k *Kafka) Produce(records ...*kgo.Record) {
	k.tb.Helper()
	client := k.Client()
	defer client.Close()
	k.Must(client.ProduceSync(k.tb.Context(), records...).FirstErr())
}

// Send produces values to the first partition of [Topic].
func (k *Kafka) Send(values ...string) {
	k.tb.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = kgo.StringRecord(value)
	}
	k.Produce(records...)
}

// Numbered returns records such as {"seq":7}, from first up to end, spread over the partitions of a topic.
func (k *Kafka) Numbered(topic string, first, end int) (records []*kgo.Record) {
	partitions := len(k.PartitionInfos(topic))
	for seq := first; seq < end; seq++ {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(seq % partitions), Value: fmt.Appendf(nil, `{"seq":%d}`, seq)})
	}
	return records
}

// Fill produces [Kafka.Numbered] records to [Topic].
func (k *Kafka) Fill(first, end int) {
	k.tb.Helper()
	k.Produce(k.Numbered(Topic, first, end)...)
}

// Rows returns the values of [Kafka.Numbered] records, which are also their rows as JSON.
func Rows(first, end int) (rows []string) {
	for seq := first; seq < end; seq++ {
		rows = append(rows, fmt.Sprintf(`{"seq":%d}`, seq))
	}
	return rows
}
