package wiring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/resume"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/kafka"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// registryTimeout bounds a check's question to the schema registry.
const registryTimeout = 15 * time.Second

// Describe connects a command to the brokers, and asks them once about a subscription. If that succeeds, they must be closed.
func Describe(ctx context.Context, c config.Config, s kafka.Subscription) (*kafka.Brokers, *offsets.Metadata, error) {
	brokers, err := Kafka(c, Health(c, slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, nil, err
	}
	topics, err := brokers.Describe(ctx, s)
	if err == nil {
		return brokers, topics, nil
	}
	brokers.Close()
	if !fault.IsPermanent(err) {
		err = fmt.Errorf("cannot reach Kafka at %s: %w", strings.Join(c.Kafka.Brokers, ","), err)
	}
	return nil, nil, err
}

// Check returns every mistake that would keep the daemon from starting. With connect, it also tries the servers.
func Check(ctx context.Context, c config.Config, connect bool) error {
	account := Health(c, slog.New(slog.DiscardHandler))
	brokers, kafkaErr := Kafka(c, account)
	if kafkaErr == nil {
		brokers.Close()
	}
	registry, registryErr := Registry(c.SchemaRegistry)
	if connect && registry != nil {
		ctx, cancel := context.WithTimeout(ctx, registryTimeout)
		defer cancel()
		registryErr = registry.Ping(ctx)
	}
	errs := []error{kafkaErr, registryErr}
	for _, p := range c.Pipelines {
		for _, err := range checkPipeline(ctx, c, p, Stores(c, account, time.Second), connect && kafkaErr == nil) {
			if err != nil {
				errs = append(errs, fmt.Errorf("pipeline %q: %w", p.Name, err))
			}
		}
	}
	return errors.Join(errs...)
}

func checkPipeline(ctx context.Context, c config.Config, p config.Pipeline, open Opener, connect bool) []error {
	if route.HasTopic(p.Table) {
		return checkTopics(ctx, c, p, open, connect)
	}
	objects, storeErr := open(route.OwnTable(p.Table))
	options, optionsErr := TableOptions(c, p, nil)
	subscription, subscriptionErr := Subscription(p)
	if errs := []error{storeErr, optionsErr, subscriptionErr}; !connect || errors.Join(errs...) != nil {
		return append(errs, checkIceberg(ctx, c, p, nil, connect))
	}
	t, tableErr := table.Open(ctx, objects, options)
	if tableErr == nil {
		tableErr = store.Probe(ctx, objects)
	}
	icebergErr := checkIceberg(ctx, c, p, t, true)
	brokers, topics, err := Describe(ctx, c, subscription)
	if err != nil {
		return []error{tableErr, icebergErr, err}
	}
	defer brokers.Close()
	if tableErr != nil {
		return []error{tableErr, icebergErr}
	}
	job, err := resume.New(ctx, t, offsets.App(p.AppID), brokers, topics)
	_, rulesErr := p.Inherit(t.Snapshot().Property(table.RulesProperty))
	return []error{cmp.Or(err, job.Check()), rulesErr, icebergErr}
}

// checkTopics checks the table of each topic. Without connecting, a pattern has one that is made up.
func checkTopics(ctx context.Context, c config.Config, p config.Pipeline, open Opener, connect bool) (errs []error) {
	topics := p.Topics
	subscription, err := Subscription(p)
	if err == nil && connect {
		var brokers *kafka.Brokers
		var found *offsets.Metadata
		brokers, found, err = Describe(ctx, c, subscription)
		if err == nil {
			brokers.Close()
			topics = found.Topics()
		}
	}
	if len(topics) == 0 {
		errs = append(errs, checkIceberg(ctx, c, p, nil, connect))
		topics, connect = []string{"topic"}, false
	}
	if err := CheckRoom(c, p, len(topics)); err != nil {
		errs = append(errs, err)
	}
	for _, topic := range topics {
		c, p := ForTopic(c, p, topic, 1)
		errs = append(errs, checkPipeline(ctx, c, p, open, connect && err == nil)...)
	}
	return append(errs, err)
}
