package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

func configCommand() *cobra.Command {
	return group("config", "Check and print the settings that run would have", checkConfigCommand(), printConfigCommand())
}

// daemonSettings takes run's flags, and the config file as an argument too.
func daemonSettings(cmd *cobra.Command) func(args []string) (config.Config, error) {
	cmd.Args = cobra.MaximumNArgs(1)
	s := newSettings(cmd)
	s.daemonFlags()
	return func(args []string) (config.Config, error) {
		if len(args) > 0 {
			s.sources.File = args[0]
		}
		c, err := config.Load(s.sources)
		return c, fault.Usage(err)
	}
}

func printConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "print [FILE]",
		Short:   "Print every setting, from the file, the environment and the flags, with secrets hidden",
		Example: "  qbeast-ingest config print ingest.yaml --staging-size 64MiB",
	}
	load := daemonSettings(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, mistakes := load(args) // What could be read is printed all the same.
		encoder := yaml.NewEncoder(cmd.OutOrStdout())
		encoder.SetIndent(2)
		return errors.Join(encoder.Encode(c), encoder.Close(), mistakes)
	}
	return cmd
}

func checkConfigCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check [FILE]",
		Short:   "Report every mistake in the settings, and with --connect try the servers",
		Example: "  qbeast-ingest config check ingest.yaml --connect",
	}
	load := daemonSettings(cmd)
	connect := cmd.Flags().Bool("connect", false, "also try the brokers, the registry, the stores and the catalog")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := load(args)
		if err != nil {
			return err
		}
		err = wiring.Check(cmd.Context(), c, *connect)
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "The settings of %s are good.\n", count(int64(len(c.Pipelines)), "pipeline"))
		}
		return err
	}
	return cmd
}
