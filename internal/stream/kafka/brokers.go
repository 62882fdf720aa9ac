package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
)

const requestTimeout = 15 * time.Second

// Settings say how to be a client of real brokers.
type Settings struct {
	// Options reach the brokers and sign in.
	Options                          []kgo.Opt
	SessionTimeout, MetadataInterval time.Duration
	// ServerSideBalancer asks for the group protocol of KIP-848.
	ServerSideBalancer bool
	// Health is told of failures that a client would retry in silence.
	Health *health.Account
}

// Brokers is a real [Cluster].
type Brokers struct {
	settings Settings
	// reachable fails when a connection does, and heals with the next answer.
	reachable *health.Check
	// client asks the questions. Consumers have their own.
	client *client
}

// Connect dials no broker yet.
func Connect(settings Settings) (b *Brokers, err error) {
	b = &Brokers{settings: settings, reachable: settings.Health.Check(health.Kafka)}
	// A client answers from its cache for as long as the least age, which need only span the requests of one question.
	b.client, err = b.newClient(kgo.MetadataMinAge(time.Second), kgo.RequestRetries(4))
	return b, err
}

// Close implements [Cluster].
func (b *Brokers) Close() { b.client.close() }

// client can be closed at once, whatever it is waiting for.
type client struct {
	*kgo.Client
	cancel context.CancelFunc
}

func (b *Brokers) newClient(options ...kgo.Opt) (*client, error) {
	ctx, cancel := context.WithCancel(context.Background())
	own := []kgo.Opt{kgo.WithContext(ctx), kgo.WithHooks(connectionWatch{ctx.Done(), b.reachable})}
	inner, err := kgo.NewClient(slices.Concat(b.settings.Options, own, options)...)
	return &client{inner, cancel}, fault.Usage(err)
}

func (c *client) close() {
	c.cancel()
	c.Close()
	c.AllowRebalance() // Close polls once more, which would block its own second leave for good.
}

type connectionWatch struct {
	closed    <-chan struct{}
	reachable *health.Check
}

func (w connectionWatch) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	select {
	case <-w.closed:
	default:
		if err != nil {
			w.reachable.Report(explain(err))
		}
	}
}

// ask bounds the time of a question, and explains its failure.
func ask[T any](ctx context.Context, b *Brokers, question func(context.Context, *kadm.Client) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := question(ctx, kadm.NewClient(b.client.Client))
	if err == nil || errors.Is(err, ErrTopic) { // That is an answer too.
		b.reachable.Report(nil)
	}
	return answer, explain(err)
}

// explain marks the failures that only other settings can mend.
func explain(err error) error {
	switch _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); {
	case untrusted:
		return fault.Permanent(fmt.Errorf("the broker is not trusted; check kafka.tls.ca_file and kafka.tls.server_name: %w", err))
	case isMSKs(err, "Too many connects"):
		return fmt.Errorf("the broker is limiting the rate of new connections: %w", err)
	case isMSKs(err, "Access denied"):
		return fault.Permanent(fmt.Errorf("the broker refused to sign us in; check kafka.sasl, and on MSK grant kafka-cluster:Connect: %w", err))
	case fault.IsAny(err, kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism):
		return fault.Permanent(fmt.Errorf("the broker refused to sign us in; check kafka.sasl: %w", err))
	case errors.Is(err, ErrTopic):
		return fault.Permanent(err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("the brokers gave no answer in time: %w", err)
	default:
		return err
	}
}

// isMSKs reports whether a sign-in failed for a reason that Amazon MSK gives only as text.
func isMSKs(err error, reason string) bool {
	return errors.Is(err, kerr.SaslAuthenticationFailed) && strings.Contains(err.Error(), reason)
}
