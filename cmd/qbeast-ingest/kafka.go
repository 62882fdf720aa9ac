package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

// kafkaTimeout bounds a command's questions to the brokers.
const kafkaTimeout = 15 * time.Second

// withKafka surveys a subscription, and gives body a client to ask more with.
func withKafka(ctx context.Context, c config.Config, subscription offsets.Subscription, body func(context.Context, *kgo.Client, *offsets.Survey) error) error {
	dial, err := wiring.Kafka(c)
	if err != nil {
		return err
	}
	client, err := dial(kgo.RequestRetries(2), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, kafkaTimeout)
	defer cancel()
	survey, err := offsets.Take(ctx, client, subscription)
	if errors.Is(err, offsets.ErrTopic) {
		return err
	} else if err != nil {
		return cmp.Or(wiring.Refusal(err), fmt.Errorf("cannot reach Kafka at %s: %w", strings.Join(c.Kafka.Brokers, ","), err))
	}
	return body(ctx, client, survey)
}
