package wiring

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
)

// Kafka returns a client of the configured brokers, which must be closed.
func Kafka(c config.Config, account *health.Account) (*kafka.Brokers, error) {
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
	return kafka.Connect(kafka.Settings{
		Options: common, SessionTimeout: k.SessionTimeout, MetadataInterval: k.MetadataInterval,
		ServerSideBalancer: k.GroupProtocol == "consumer", Health: account,
	})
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
		c.RootCAs = x509.NewCertPool()
		if !c.RootCAs.AppendCertsFromPEM(authorities) {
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
		tokens := oauthClient{section: "kafka.sasl", url: s.TokenURL, id: s.Username, secret: s.Password, scopes: strings.Join(s.Scopes, " ")}.tokens(s.Token)
		return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
			token, err := tokens(ctx)
			return oauth.Auth{Token: token, Extensions: s.Extensions}, err
		}), nil
	case "aws-msk-iam":
		chain, err := AWS(keys)
		return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
			keys, err := chain.Retrieve(ctx)
			return aws.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken}, err
		}), err
	default:
		return nil, nil
	}
}

// Subscription returns the topics of a pipeline.
func Subscription(p config.Pipeline) (s kafka.Subscription, err error) {
	s.Topics = p.Topics
	if p.TopicPattern != "" {
		s.Pattern, err = regexp.Compile("^(?:" + p.TopicPattern + ")$")
	}
	return s, fault.Usage(err)
}
