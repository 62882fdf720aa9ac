package wiring

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
)

// Dialer makes clients of one Kafka cluster.
type Dialer func(...kgo.Opt) (*kgo.Client, error)

// Kafka returns a way to the configured brokers.
func Kafka(c config.Config) (Dialer, error) {
	k := c.Kafka
	if len(k.Brokers) == 0 {
		return nil, fault.Usagef("no brokers are given; set --brokers or kafka.brokers")
	}
	common := []kgo.Opt{kgo.SeedBrokers(k.Brokers...), kgo.ClientID("qbeast-ingest"), kgo.DialTimeout(4 * time.Second), kgo.DisableClientMetrics()}
	k.TLS.Enabled = k.TLS.Enabled || k.SASL.Mechanism == "aws-msk-iam"
	encryption, err := tlsConfig(k.TLS)
	if err != nil {
		return nil, fault.Usagef("kafka.tls: %w", err)
	} else if encryption != nil {
		common = append(common, kgo.DialTLSConfig(encryption))
	}
	mechanism, err := saslMechanism(k.SASL, c.S3)
	if err != nil {
		return nil, err
	} else if mechanism != nil {
		common = append(common, kgo.SASL(mechanism))
	}
	return func(options ...kgo.Opt) (*kgo.Client, error) {
		client, err := kgo.NewClient(append(options, common...)...)
		return client, fault.Usage(err)
	}, nil
}

// Refusal returns err with the settings to check, if it says that the brokers
// and we do not accept each other's credentials. Otherwise it returns nil.
func Refusal(err error) error {
	switch _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); {
	case untrusted:
		return fmt.Errorf("the broker is not trusted; check kafka.tls.ca_file and kafka.tls.server_name: %w", err)
	case errors.Is(err, kerr.SaslAuthenticationFailed) || errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Errorf("the broker refused to sign us in; check kafka.sasl: %w", err)
	default:
		return nil
	}
}

// tlsConfig returns nil for a connection in the clear.
func tlsConfig(t config.TLS) (*tls.Config, error) {
	if t == (config.TLS{}) {
		return nil, nil
	}
	c := &tls.Config{ServerName: t.ServerName}
	if t.CAFile != "" {
		authorities, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, err
		}
		if c.RootCAs = x509.NewCertPool(); !c.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s holds no PEM certificate", t.CAFile)
		}
	}
	if t.CertFile == "" {
		return c, nil
	}
	c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		certificate, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
		return &certificate, err
	}
	_, err := c.GetClientCertificate(nil)
	return c, err
}

// saslMechanism returns one that gets its secrets anew for each connection, or nil.
func saslMechanism(s config.SASL, keys config.S3) (sasl.Mechanism, error) {
	scramAuth := func(context.Context) (scram.Auth, error) {
		password, err := s.Password.Reveal()
		return scram.Auth{User: s.Username, Pass: password}, err
	}
	switch s.Mechanism {
	case "plain":
		return plain.Plain(func(context.Context) (plain.Auth, error) {
			password, err := s.Password.Reveal()
			return plain.Auth{User: s.Username, Pass: password}, err
		}), nil
	case "scram-sha-256":
		return scram.Sha256(scramAuth), nil
	case "scram-sha-512":
		return scram.Sha512(scramAuth), nil
	case "oauthbearer":
		return oauth.Oauth((&bearer{settings: s}).auth), nil
	case "aws-msk-iam":
		options, err := s3Options(keys)
		chain := options.Credentials()
		return aws.ManagedStreamingIAM(func(context.Context) (aws.Auth, error) {
			keys, err := chain.GetWithContext(nil)
			return aws.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken}, err
		}), err
	default:
		return nil, nil
	}
}

// bearer keeps an OAuth token until it expires.
type bearer struct {
	settings config.SASL
	mu       sync.Mutex
	token    *oauth2.Token
}

func (b *bearer) auth(ctx context.Context) (oauth.Auth, error) {
	s := b.settings
	if s.TokenURL == "" {
		token, err := s.Token.Reveal()
		return oauth.Auth{Token: token}, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.token.Valid() {
		secret, err := s.Password.Reveal()
		if err != nil {
			return oauth.Auth{}, err
		}
		client := clientcredentials.Config{ClientID: s.Username, ClientSecret: secret, TokenURL: s.TokenURL, Scopes: s.Scopes}
		if b.token, err = client.Token(ctx); err != nil {
			return oauth.Auth{}, err
		}
	}
	return oauth.Auth{Token: b.token.AccessToken}, nil
}

// Subscription returns the topics of a pipeline.
func Subscription(p config.Pipeline) (s offsets.Subscription, err error) {
	if s.Topics = p.Topics; p.TopicPattern != "" {
		s.Pattern, err = regexp.Compile("^(?:" + p.TopicPattern + ")$")
	}
	return s, fault.Usage(err)
}
