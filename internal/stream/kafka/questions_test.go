package kafka_test

import (
	"errors"
	"log/slog"
	"reflect"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
)

func connect(t *testing.T, k *brokertest.Kafka) (*kafka.Brokers, *health.Account) {
	t.Helper()
	account := health.NewAccount(slog.New(slog.DiscardHandler), time.Minute)
	brokers, err := kafka.Connect(kafka.Settings{
		Options: []kgo.Opt{kgo.SeedBrokers(k.Address)}, SessionTimeout: 10 * time.Second, MetadataInterval: time.Second, Health: account,
	})
	k.Must(err)
	t.Cleanup(brokers.Close)
	return brokers, account
}

func TestRevisitSeesEachChangeAtOnce(t *testing.T) {
	k := brokertest.Start(t, 2)
	k.Send("a")
	brokers, _ := connect(t, k)
	subscription, admin := kafka.Subscription{Topics: []string{brokertest.Topic}}, k.Admin()
	producer := k.Client(kgo.TransactionalID("open"))
	before, err := brokers.Describe(t.Context(), subscription)
	k.Must(err)
	for _, step := range []struct {
		name   string
		change func() error
	}{
		{"a topic made again with the same offsets", func() error {
			_, err := admin.DeleteTopic(t.Context(), brokertest.Topic)
			k.Must(k.CreateTopic(brokertest.Topic, 2, nil))
			k.Send("b")
			return err
		}},
		{"a record", func() error { k.Send("c"); return nil }},
		{"an empty partition", func() error { _, err := admin.CreatePartitions(t.Context(), 1, brokertest.Topic); return err }},
		{"a transaction's record", func() error {
			k.Must(producer.BeginTransaction())
			return producer.ProduceSync(t.Context(), kgo.StringRecord("d")).FirstErr()
		}},
		{"its end", func() error { return producer.EndTransaction(t.Context(), kgo.TryCommit) }},
	} {
		k.Must(step.change())
		got, err := brokers.Revisit(t.Context(), subscription, before)
		k.Must(err)
		fresh, _ := connect(t, k)
		want, err := fresh.Describe(t.Context(), subscription)
		k.Must(err)
		if !reflect.DeepEqual(got, want) || reflect.DeepEqual(got, before) {
			t.Errorf("after %s: got %v, want %v", step.name, got, want)
		}
		before = got
	}
}

func TestRevisitingATopicAtRestListsItsOffsetsOnce(t *testing.T) {
	k := brokertest.Start(t, 2)
	k.Send("a")
	brokers, _ := connect(t, k)
	subscription := kafka.Subscription{Topics: []string{brokertest.Topic}}
	before, err := brokers.Describe(t.Context(), subscription)
	k.Must(err)
	var listings atomic.Int64
	k.ControlKey(kmsg.ListOffsets.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		listings.Add(1)
		return nil, nil, false
	})
	if got, err := brokers.Revisit(t.Context(), subscription, before); got != before || err != nil || listings.Load() != 1 {
		t.Errorf("got %v and %v, from %d listings", got, err, listings.Load())
	}
}

func TestAPatternLosesADeletedTopicAtOnce(t *testing.T) {
	k := brokertest.Start(t, 1)
	k.Must(k.CreateTopic("extra", 1, nil))
	brokers, _ := connect(t, k)
	subscription := kafka.Subscription{Pattern: regexp.MustCompile("^e")}
	_, err := brokers.Describe(t.Context(), subscription)
	k.Must(err)
	_, err = k.Admin().DeleteTopic(t.Context(), "extra")
	k.Must(err)
	found, err := brokers.Describe(t.Context(), subscription)
	k.Must(err)
	if got := found.Topics(); !slices.Equal(got, []string{brokertest.Topic}) {
		t.Errorf("got the topics %q", got)
	}
}

func TestAMissingTopicShowsThatTheBrokersAreBack(t *testing.T) {
	k := brokertest.Start(t, 1)
	brokers, account := connect(t, k)
	missing := kafka.Subscription{Topics: []string{"missing"}}
	k.Down.Store(true)
	if _, err := brokers.Describe(t.Context(), missing); err == nil || len(account.Problems()) == 0 {
		t.Fatalf("the outage gave the error %v, and no problem", err)
	}
	k.Down.Store(false)
	if _, err := brokers.Describe(t.Context(), missing); !errors.Is(err, kafka.ErrTopic) || len(account.Problems()) > 0 {
		t.Errorf("got the error %v, and the problems %v", err, account.Problems())
	}
}
