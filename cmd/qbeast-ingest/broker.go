package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/demo/broker"
)

func brokerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "broker",
		Short:   "Run an in-memory Kafka for trying producers, not for production",
		Long:    "Run an in-memory Kafka for trying producers, and print its address.\nWriting to a topic creates it. Everything is lost when the broker exits.",
		Example: "  qbeast-ingest broker --listen 127.0.0.1:0",
		Args:    cobra.NoArgs,
	}
	address := cmd.Flags().String("listen", "127.0.0.1:9092", "`ADDRESS` to listen at; port 0 picks a free one")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cluster, err := broker.Start(*address)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --listen", err)
		}
		defer cluster.Close()
		broker.BoundRebalances(cluster)
		fmt.Fprintln(cmd.OutOrStdout(), cluster.ListenAddrs()[0])
		<-cmd.Context().Done()
		return nil
	}
	return cmd
}
