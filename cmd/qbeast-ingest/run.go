package main

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"

	"github.com/spf13/cobra"
	"go.uber.org/fx"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/ingest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/usage"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Consume Kafka topics into a table",
		Example: `  qbeast-ingest run --brokers localhost:9092 --topic events --table s3://lake/events \
      --columns-to-index user_id,price,event_time
  qbeast-ingest run --config ingest.yaml`,
		Args: cobra.NoArgs,
	}
	s := newSettings(cmd)
	s.kafkaFlags()
	s.flag("table", "table", "`TABLE` to write: a directory or s3://bucket/prefix")
	s.indexFlags()
	s.flag("schema", "schema", "`FILE` with a new table's schema, as Delta's JSON (default: inferred)")
	s.flag("format", "format", "`FORMAT` of the records (default json)")
	s.flag("flush-interval", "staging.flush_interval", "`DURATION` that a record may wait for its commit (default 10s)")
	s.flag("memory-limit", "memory_limit", "`SIZE` of memory to stay within (default 1GiB)")
	s.flag("group", "group", "consumer `GROUP` (default: derived from the table)")
	s.flag("listen", "listen", "`ADDRESS` of /metrics and /healthz (default 127.0.0.1:9464)")
	s.toggle("until-caught-up", "until_caught_up", "exit once the records that the topics hold now are committed")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := config.Load(s.sources)
		if err != nil {
			return usage.Wrap(err)
		}
		debug.SetMemoryLimit(min(int64(c.MemoryLimit), debug.SetMemoryLimit(-1)))
		return withDaemon(cmd.Context(), c, newLogger(c.Log, cmd.ErrOrStderr()), func(ctx context.Context, _ *ingest.Daemon) error {
			<-ctx.Done()
			return nil
		})
	}
	return cmd
}

// withDaemon runs the daemon for as long as body does. body's context ends if the daemon does.
func withDaemon(ctx context.Context, c config.Config, logger *slog.Logger, body func(context.Context, *ingest.Daemon) error) error {
	var daemon *ingest.Daemon
	app := fx.New(fx.NopLogger, fx.Supply(c, logger), ingest.Module, fx.Populate(&daemon))
	if err := app.Start(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	running, ended := context.WithCancel(ctx)
	defer ended()
	go func() {
		defer ended()
		_ = daemon.Wait() // It is asked again below.
	}()
	return errors.Join(body(running, daemon), app.Stop(context.WithoutCancel(ctx)), daemon.Wait())
}
