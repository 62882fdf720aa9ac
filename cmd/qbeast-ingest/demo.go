package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/ingest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/demo"
	"github.com/qbeast-ingest/qbeast-ingest/internal/demo/broker"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
)

const (
	demoTopic   = "events"
	demoColumns = "user_id,price,event_time"
	// The events are sent in demoBursts, demoTick apart, so that there is something to watch.
	demoBursts = 80
	demoTick   = 50 * time.Millisecond
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Stream made-up shop events through an embedded broker into a table",
		Example: "  qbeast-ingest demo --dir ./demo --rows 1000000",
		Args:    cobra.NoArgs,
	}
	dir := cmd.Flags().String("dir", "", "`DIR` to put the table \"events\" in (default: a new temporary one)")
	rows := cmd.Flags().Int("rows", 400_000, "`NUMBER` of events")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *rows < 1 {
			return fault.Usagef("--rows must be at least 1")
		}
		table, err := demoTable(*dir)
		if err != nil {
			return err
		}
		return runDemo(cmd.Context(), table, *rows, cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}

func demoTable(dir string) (table string, err error) {
	if dir == "" {
		dir, err = os.MkdirTemp("", "qbeast-demo-")
		if err != nil {
			return "", err
		}
	}
	table = filepath.Join(dir, demoTopic)
	if entries, _ := os.ReadDir(table); len(entries) > 0 {
		return "", fault.Usagef("%s is not empty; remove it, or choose another --dir", table)
	}
	return filepath.Abs(table)
}

func runDemo(ctx context.Context, table string, rows int, stdout, stderr io.Writer) error {
	cluster, err := broker.Start("127.0.0.1:0", kfake.SeedTopics(broker.Partitions, demoTopic))
	if err != nil {
		return err
	}
	defer cluster.Close()
	stagingSize := config.Size(max(rows*6, 64<<10)) // About a third of the table.
	c, err := config.Load(config.Sources{Overrides: []config.Override{
		{Key: "kafka.brokers", Value: cluster.ListenAddrs()[0]},
		{Key: "listen", Value: "127.0.0.1:0"},
		{Key: "topics", Value: demoTopic},
		{Key: "table", Value: table},
		{Key: "index.columns", Value: demoColumns},
		{Key: "index.cube_size", Value: strconv.Itoa(max(rows/40, 100))},
		{Key: "staging.size", Value: strconv.Itoa(int(stagingSize))},
		{Key: "staging.flush_interval", Value: "400ms"},
		{Key: "staging.max_age", Value: "2s"},
	}})
	if err != nil {
		return err
	}

	fmt.Fprintf(stderr, "Streaming %s shop events through Kafka. Each flush is staged and can be queried at once;\n"+
		"at %s, the staged rows are indexed on %s.\n\n", humanize.Comma(int64(rows)), stagingSize, demoColumns)
	var final ingest.Status
	err = withDaemon(ctx, c, newLogger(config.Log{Level: slog.LevelWarn}, stderr), func(ctx context.Context, daemon *ingest.Daemon) error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return produceDemo(ctx, cluster.ListenAddrs(), rows) })
		group.Go(func() (err error) {
			final, err = watchDemo(ctx, daemon, int64(rows), stderr)
			return err
		})
		return group.Wait()
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(stdout, "\n%s rows are in %d indexed files, each row once. The table is\n\n  %s\n",
		humanize.Comma(final.IndexedRows), final.IndexedFiles, printable(table))
	if err := askDemo(ctx, table, stdout); err != nil {
		return err
	}
	fmt.Fprintf(stdout, demoEnding, shellWord(table))
	return nil
}

const demoEnding = `
Next, look at its index, or read it with any Delta reader:

  qbeast-ingest inspect %[1]s
  python -c 'import deltalake, sys; print(deltalake.DeltaTable(sys.argv[1]).to_pyarrow_table())' %[1]s

Then ingest a topic of your own ("qbeast-ingest broker" starts a Kafka to try it on):

  qbeast-ingest run --brokers HOST:PORT --topic TOPIC --table DIR --columns-to-index COLUMN,COLUMN
`

func produceDemo(ctx context.Context, brokers []string, rows int) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...))
	if err != nil {
		return err
	}
	defer client.Close()
	burst := min(rows/demoBursts+1, 50_000)
	tick := time.Tick(demoTick)
	for first := 0; first < rows; first += burst {
		if err := demo.Produce(ctx, client, demoTopic, first, min(first+burst, rows)); err != nil {
			return err
		}
		<-tick
	}
	return nil
}

// watchDemo tells what happens to the table until all rows are indexed.
func watchDemo(ctx context.Context, daemon *ingest.Daemon, rows int64, out io.Writer) (ingest.Status, error) {
	bar := newProgress(out, "committed", rows)
	defer bar.close()
	var before ingest.Status
	for tick := time.Tick(10 * time.Millisecond); before.IndexedRows < rows; {
		select {
		case <-tick:
		case <-ctx.Done():
			return before, errors.New("the demo was interrupted")
		}
		now := daemon.Status()[0]
		if now.Stopped {
			return now, now.Problem
		}
		if indexed := now.IndexedRows - before.IndexedRows; indexed > 0 {
			bar.say("indexed %9s rows into %d files", humanize.Comma(indexed), now.IndexedFiles-before.IndexedFiles)
		} else if staged := now.StagedRows - before.StagedRows; staged > 0 {
			bar.say("staged  %9s rows; the staging area holds %s", humanize.Comma(staged), config.Size(now.StagedBytes))
		}
		bar.set(now.StagedRows + now.IndexedRows)
		before = now
	}
	return before, nil
}
