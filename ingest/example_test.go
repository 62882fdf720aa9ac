package ingest_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/fx"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/ingest"
)

// lineage is a hook that tags each commit with the program that made it.
type lineage struct{ program string }

func (lineage) Name() string { return "lineage" }

func (l lineage) PreCommit(_ context.Context, commit hooks.Commit) (hooks.Tags, error) {
	fmt.Println("about to commit:", commit.Operation)
	return hooks.Tags{"writtenBy": l.program}, nil
}

// A program embeds the daemon, with a hook of its own.
func Example() {
	broker, table, cleanUp := exampleSite(`{"user_id":7,"price":9.5}`, `{"user_id":8,"price":20}`)
	defer cleanUp()

	settings, err := config.Load(config.Sources{Overrides: []config.Override{
		{Key: "kafka.brokers", Value: broker},
		{Key: "listen", Value: "127.0.0.1:0"},
		{Key: "until_caught_up", Value: "true"},
		{Key: "topics", Value: "orders"},
		{Key: "table", Value: table},
		{Key: "index.columns", Value: "user_id,price"},
	}})
	check(err)

	var daemon *ingest.Daemon
	app := fx.New(
		fx.NopLogger,
		fx.Supply(settings, slog.New(slog.DiscardHandler)),
		ingest.Module,
		ingest.ProvideHook(func() lineage { return lineage{program: "shop"} }),
		fx.Populate(&daemon),
	)
	// A service would call app.Run, which also stops on a signal.
	check(app.Start(context.Background()))
	check(daemon.Wait())
	check(app.Stop(context.Background()))
	fmt.Println("rows staged:", daemon.Status()[0].StagedRows)

	// Output:
	// about to commit: STREAMING UPDATE
	// rows staged: 2
}

// exampleSite returns an in-memory Kafka whose topic "orders" has these values, and an empty directory.
func exampleSite(values ...string) (broker, dir string, cleanUp func()) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "orders"))
	check(err)
	producer, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.DefaultProduceTopic("orders"))
	check(err)
	defer producer.Close()
	for _, value := range values {
		check(producer.ProduceSync(context.Background(), kgo.StringRecord(value)).FirstErr())
	}
	dir, err = os.MkdirTemp("", "orders")
	check(err)
	return cluster.ListenAddrs()[0], dir, func() {
		cluster.Close()
		check(os.RemoveAll(dir))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
