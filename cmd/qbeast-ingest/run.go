package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"
	"go.uber.org/fx"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/ingest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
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
	s.daemonFlags()
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		watch := watchConfig(s.sources.File)
		defer watch.close()
		c, err := config.Load(s.sources)
		if err != nil {
			return fault.Usage(err)
		}
		limitMemory(c)
		return withDaemon(cmd.Context(), c, newLogger(c.Log, cmd.ErrOrStderr()), func(ctx context.Context, daemon *ingest.Daemon) error {
			watch.run(ctx, func() { _ = daemon.Reload(s.sources) }) // It logs its error.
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
