package ingest

import (
	"context"
	"log/slog"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/demo/broker"
)

func TestAClosedClientIsExplainedByItsContext(t *testing.T) {
	embedded, err := broker.Start("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer embedded.Close()
	c := &cluster{outage: newOutage("Kafka", slog.New(slog.DiscardHandler)), dial: func(options ...kgo.Opt) (*kgo.Client, error) {
		options = append(options, kgo.SeedBrokers(embedded.ListenAddrs()...))
		return kgo.NewClient(options...)
	}}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	for ctx, want := range map[context.Context]string{
		cancelled: "context canceled",
		late:      "the brokers gave no answer in time: context deadline exceeded",
	} {
		err := c.ask(ctx, func(context.Context, *kgo.Client) error { return kgo.ErrClientClosed })
		if err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
