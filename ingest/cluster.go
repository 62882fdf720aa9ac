package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

const (
	surveyTimeout   = 15 * time.Second
	warningInterval = 10 * time.Second
)

// cluster is a pipeline's way to Kafka, and its knowledge of whether Kafka answers.
type cluster struct {
	settings config.Kafka
	logger   *slog.Logger
	outage   latest[error]
	warnings rate.Sometimes
}

func newCluster(settings config.Kafka, logger *slog.Logger) *cluster {
	return &cluster{settings: settings, logger: logger, warnings: rate.Sometimes{Interval: warningInterval}}
}

func (c *cluster) connect(ctx context.Context, options ...kgo.Opt) (*kgo.Client, error) {
	return wiring.Kafka(c.settings, append(options, kgo.WithContext(ctx), kgo.WithHooks(connectionWatch{ctx.Done(), c}))...)
}

// connectionWatch reports a broker that cannot be reached, which the client would retry in silence.
type connectionWatch struct {
	closed  <-chan struct{}
	cluster *cluster
}

func (w connectionWatch) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	select {
	case <-w.closed:
	default:
		if err != nil && !errors.Is(err, context.Canceled) {
			w.cluster.warn(err)
		}
	}
}

func (c *cluster) warn(err error) {
	c.outage.set(fmt.Errorf("cannot reach Kafka: %w", err))
	c.warnings.Do(func() { c.logger.Warn("cannot reach Kafka; trying again", "brokers", c.settings.Brokers, "error", err) })
}

// survey uses a new client each time, so that no answer comes from a cache.
func (c *cluster) survey(ctx context.Context, topics []string) (*offsets.Survey, error) {
	attempt, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	client, err := c.connect(attempt)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	survey, err := offsets.Take(attempt, client, topics)
	if err == nil {
		c.outage.set(nil)
	} else if ctx.Err() == nil && !errors.Is(err, offsets.ErrTopic) {
		c.warn(err)
	}
	return survey, err
}

// awaitSurvey waits for as long as the brokers cannot be reached.
func (c *cluster) awaitSurvey(ctx context.Context, topics []string) (*offsets.Survey, error) {
	for {
		survey, err := c.survey(ctx, topics)
		if err == nil || errors.Is(err, offsets.ErrTopic) || !pause(ctx, retryPause) {
			return survey, err
		}
	}
}
