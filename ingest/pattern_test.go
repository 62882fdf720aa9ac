package ingest

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

func TestATopicThatStartsDuringAReloadGetsTheNewStagingSettings(t *testing.T) {
	c, err := config.Load(config.Sources{Overrides: []config.Override{
		{Key: "kafka.brokers", Value: brokertest.Start(t, 1).Address},
		{Key: "topic_pattern", Value: ".*"},
		{Key: "table", Value: filepath.Join(t.TempDir(), "{topic}")},
	}})
	if err != nil {
		t.Fatal(err)
	}
	s, err := newSupervisor(c, c.Pipelines[0], environment{stores: realStores, logger: slog.New(slog.DiscardHandler)}, newMetrics("lake"))
	if err != nil {
		t.Fatal(err)
	}
	reloaded := s.settings.Staging
	reloaded.FlushInterval = time.Hour
	s.env.stores = func(c config.Config, account *health.Account) wiring.Opener { // This is called while the topic's pipeline is made.
		s.setStaging(reloaded)
		return realStores(c, account)
	}

	ended, end := context.WithCancel(t.Context())
	end()
	f := &follower{supervisor: s, runs: map[string]topicRun{}}
	if err := errors.Join(f.follow(ended, ended, []string{brokertest.Topic}), f.wait()); err != nil {
		t.Fatal(err)
	}
	if got := s.pipelines()[0].policy.Get().FlushInterval; got != time.Hour {
		t.Errorf("the flush interval is %v", got)
	}
}
