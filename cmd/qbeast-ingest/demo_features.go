package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/config"
)

// demoFeature is something that the demo shows if its flag is given.
type demoFeature struct {
	flag, purpose string
	settings      []config.Override
	// command shows the result. The table's location goes after its first word.
	command []string
	// hidesRows means that the table gets deletion vectors, which not every reader knows.
	hidesRows bool
}

var demoFeatures = []demoFeature{
	{
		flag: "shape", purpose: "leave out cart events, derive a day, and replace the session with its hash",
		settings: []config.Override{
			{Key: "shape.where", Value: "event_type <> 'cart'"},
			{Key: "shape.columns.day", Value: "CAST(event_time AS DATE)"},
			{Key: "shape.columns.session_hash", Value: "sha2(session, 256)"},
			{Key: "shape.drop", Value: "session"},
		},
		command: []string{"query", "--select", "day,price,session_hash", "--limit", "3"},
	},
	{
		flag: "keyed", purpose: "keep only the latest event of each user",
		settings:  []config.Override{{Key: "key.columns", Value: "user_id"}, {Key: "key.order_by", Value: "seq"}},
		command:   []string{"chart", "count as rows, distinct_count(user_id) as users"},
		hidesRows: true,
	},
	{
		flag: "iceberg", purpose: "publish the same files as an Iceberg table too",
		settings: []config.Override{{Key: "iceberg.enabled", Value: "true"}},
		command:  []string{"publish"},
	},
}

// demoFeatureFlags gives cmd a flag for each feature, and returns a function that lists those that were chosen.
func demoFeatureFlags(cmd *cobra.Command) func() []demoFeature {
	isChosen := map[string]*bool{}
	for _, feature := range demoFeatures {
		isChosen[feature.flag] = cmd.Flags().Bool(feature.flag, false, feature.purpose)
	}
	return func() []demoFeature {
		return slices.DeleteFunc(slices.Clone(demoFeatures), func(f demoFeature) bool { return !*isChosen[f.flag] })
	}
}

// show prints the feature's settings as flags of run, and runs its command on the table.
func (f demoFeature) show(ctx context.Context, location string, stdout, stderr io.Writer) error {
	fmt.Fprintf(stdout, "\nTo %s, the pipeline had these settings:\n\n", f.purpose)
	for _, setting := range f.settings {
		fmt.Fprintf(stdout, "  --set %s\n", shellWord(setting.Key+"="+setting.Value))
	}
	args := slices.Insert(slices.Clone(f.command), 1, location)
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = shellWord(arg)
	}
	fmt.Fprintf(stdout, "\n$ %s %s\n", program, strings.Join(words, " "))
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return root.ExecuteContext(ctx)
}
