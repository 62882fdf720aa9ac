// Command qbeast-ingest streams Kafka topics into indexed Delta tables, exactly once.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
)

const program = "qbeast-ingest"

func main() {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore) // A second signal ends the process at once.
	os.Exit(execute(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           program,
		Short:         "Stream Kafka topics into indexed Delta tables, exactly once",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		demoCommand(), brokerCommand(), runCommand(), previewCommand(), loadCommand(), convertCommand(), optimizeCommand(), deleteCommand(), deduplicateCommand(), reindexCommand(),
		restoreCommand(), historyCommand(), inspectCommand(),
		queryCommand(), chartCommand(), histogramCommand(), tuneCommand(), verifyCommand(), vacuumCommand(), publishCommand(), offsetsCommand(), deadLettersCommand(), schemaCommand(), configCommand(),
	)
	tighten(root)
	return root
}

// execute runs a command line, and returns the exit code.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := rootCommand()
	// Cobra has accepted the command line once it gets this far.
	var accepted bool
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		accepted = err == nil
		return err
	}
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case !accepted:
		fmt.Fprintf(stderr, "%s: %s; see '%s --help'\n", program, printable(strings.Join(strings.Fields(err.Error()), " ")), cmd.CommandPath())
		return 2
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errors.New("interrupted; what was committed stays, and the rest was not done")
	}
	for line := range strings.Lines(err.Error()) {
		fmt.Fprintf(stderr, "%s: %s\n", program, printable(strings.TrimSpace(line)))
	}
	if fault.IsUsage(err) {
		return 2
	}
	return 1
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}
