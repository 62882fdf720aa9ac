package ingest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

const requestTimeout = 15 * time.Second

// cluster is a pipeline's way to Kafka, and its knowledge of whether Kafka answers.
type cluster struct {
	*outage
	settings config.Kafka
	dial     wiring.Dialer
}

func (c *cluster) connect(ctx context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	return c.dial(append(options, kgo.WithContext(ctx), kgo.WithHooks(connectionWatch{ctx.Done(), c.outage}))...)
}

// connectionWatch reports a broker that cannot be reached, which the client would retry in silence.
type connectionWatch struct {
	closed <-chan struct{}
	outage *outage
}

func (w connectionWatch) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	select {
	case <-w.closed:
	default:
		if err != nil {
			w.outage.report(err)
		}
	}
}

// ask uses a new client each time, so that no answer comes from a cache.
func (c *cluster) ask(ctx context.Context, question func(context.Context, *kgo.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	switch err = question(ctx, client); {
	case err == nil:
		c.report(nil)
	case errors.Is(err, kgo.ErrClientClosed) && errors.Is(ctx.Err(), context.Canceled): // The end of its context closes a client.
		return ctx.Err()
	case errors.Is(err, kgo.ErrClientClosed) || errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the brokers gave no answer in time: %w", context.DeadlineExceeded)
	}
	return err
}

func (c *cluster) survey(ctx context.Context, subscription offsets.Subscription) (survey *offsets.Survey, err error) {
	err = c.ask(ctx, func(ctx context.Context, client *kgo.Client) (err error) {
		survey, err = offsets.Take(ctx, client, subscription)
		return err
	})
	return survey, err
}

// await repeats attempt for as long as it fails. At start, an answer that only other settings could change ends it too.
func (c *cluster) await(ctx context.Context, atStart bool, attempt func() error) error {
	for {
		err := attempt()
		if err == nil || atStart && errors.Is(err, offsets.ErrTopic) {
			return err
		}
		if refusal := wiring.Refusal(err); refusal != nil && atStart {
			return refusal
		}
		if c.report(err); !pause(ctx, retryPause) {
			return ctx.Err()
		}
	}
}
