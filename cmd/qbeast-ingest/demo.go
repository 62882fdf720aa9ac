package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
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
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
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
		Example: "  qbeast-ingest demo --dir ./demo --rows 1000000\n  qbeast-ingest demo --shape --keyed --iceberg",
		Args:    cobra.NoArgs,
	}
	dir := cmd.Flags().String("dir", "", "`DIR` to put the table \"events\" in (default: a new temporary one)")
	rows := cmd.Flags().Int("rows", 400_000, "`NUMBER` of events")
	chosenFeatures := demoFeatureFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *rows < 1 {
			return fault.Usagef("--rows must be at least 1")
		}
		location, err := demoTable(*dir)
		if err != nil {
			return err
		}
		return runDemo(cmd.Context(), location, *rows, chosenFeatures(), cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	return cmd
}

func demoTable(dir string) (location string, err error) {
	if dir == "" {
		dir, err = os.MkdirTemp("", "qbeast-demo-")
		if err != nil {
			return "", err
		}
	}
	location = filepath.Join(dir, demoTopic)
	if entries, _ := os.ReadDir(location); len(entries) > 0 {
		return "", fault.Usagef("%s is not empty; remove it, or choose another --dir", location)
	}
	return filepath.Abs(location)
}

func runDemo(ctx context.Context, location string, rows int, features []demoFeature, stdout, stderr io.Writer) error {
	cluster, err := broker.Start("127.0.0.1:0", kfake.SeedTopics(broker.Partitions, demoTopic))
	if err != nil {
		return err
	}
	defer cluster.Close()
	stagingSize := config.Size(max(rows*6, 64<<10)) // About a third of the table.
	overrides := []config.Override{
		{Key: "kafka.brokers", Value: cluster.ListenAddrs()[0]},
		{Key: "listen", Value: "127.0.0.1:0"},
		{Key: "topics", Value: demoTopic},
		{Key: "table", Value: location},
		{Key: "index.columns", Value: demoColumns},
		{Key: "index.cube_size", Value: strconv.Itoa(max(rows/40, 100))},
		{Key: "staging.size", Value: strconv.Itoa(int(stagingSize))},
		{Key: "staging.flush_interval", Value: "400ms"},
		{Key: "staging.max_age", Value: "2s"},
	}
	for _, feature := range features {
		overrides = append(overrides, feature.settings...)
	}
	c, err := config.Load(config.Sources{Overrides: overrides})
	if err != nil {
		return err
	}

	fmt.Fprintf(stderr, "Streaming %s shop events through Kafka. Each flush is staged and can be queried at once;\n"+
		"at %s, the staged rows are indexed on %s.\n\n", humanize.Comma(int64(rows)), stagingSize, demoColumns)
	var final table.Totals
	err = withDaemon(ctx, c, newLogger(config.Log{Level: slog.LevelWarn}, stderr), func(ctx context.Context, daemon *ingest.Daemon) error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return produceDemo(ctx, cluster.ListenAddrs(), rows) })
		group.Go(func() (err error) {
			final, err = watchDemo(ctx, daemon, location, int64(rows), stderr)
			return err
		})
		return group.Wait()
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(stdout, "\n%s rows are in %d indexed files, each row once. The table is\n\n  %s\n",
		humanize.Comma(final.Rows), final.Files, printable(location))
	if err := askDemo(ctx, location, stdout); err != nil {
		return err
	}
	for _, feature := range features {
		if err := feature.show(ctx, location, stdout, stderr); err != nil {
			return err
		}
	}
	reader := demoReader
	if slices.ContainsFunc(features, func(f demoFeature) bool { return f.hidesRows }) {
		reader = demoKeyedReader
	}
	fmt.Fprintf(stdout, demoEnding, shellWord(location), reader)
	return nil
}

const (
	demoReader      = "import deltalake, sys; print(deltalake.DeltaTable(sys.argv[1]).to_pyarrow_table())"
	demoKeyedReader = "import polars, sys; print(polars.read_delta(sys.argv[1]))"
)

const demoEnding = `
Next, look at its index, or read it with another Delta reader:

  qbeast-ingest inspect %[1]s
  python -c '%[2]s' %[1]s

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

// watchDemo tells what happens to the table until it has all the events and none is staged, and returns its size then.
// It goes by the table's offsets, since a filter or a key leaves fewer rows than events.
func watchDemo(ctx context.Context, daemon *ingest.Daemon, location string, events int64, out io.Writer) (table.Totals, error) {
	objects, err := local.New(location)
	if err != nil {
		return table.Totals{}, err
	}
	t, err := table.OpenDelta(ctx, objects, table.Options{ReadOnly: true})
	if err != nil {
		return table.Totals{}, err
	}
	bar := newProgress(out, "committed", events)
	defer bar.close()
	before := t.Snapshot()
	for tick := time.Tick(10 * time.Millisecond); committedRecords(before) < events || before.Staged.Files > 0; {
		select {
		case <-tick:
		case <-ctx.Done():
			return table.Totals{}, errors.New("the demo was interrupted")
		}
		if status := daemon.Status()[0]; status.Stopped {
			return table.Totals{}, status.Problem
		}
		now, err := t.Refresh(ctx)
		if err != nil {
			return table.Totals{}, err
		}
		if indexed := now.Indexed.Rows - before.Indexed.Rows; indexed > 0 {
			bar.say("indexed %9s rows; the index has %s", humanize.Comma(indexed), count(now.Indexed.Files, "file"))
		} else if staged := now.Staged.Rows - before.Staged.Rows; staged > 0 {
			bar.say("staged  %9s rows; the staging area holds %s", humanize.Comma(staged), config.Size(now.Staged.Bytes))
		}
		bar.set(committedRecords(now))
		before = now
	}
	return before.Indexed, nil
}

// committedRecords counts on the demo's partitions starting at offset 0 and having no gaps.
func committedRecords(s *table.Snapshot) (records int64) {
	for _, entry := range offsets.Entries(s.Apps) {
		records += entry.Last + 1
	}
	return records
}
