package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/preview"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/view/sheet"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

func previewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preview [FILE]",
		Short: "Show the rows that the settings make of a few records, without writing",
		Long: "Show the schema, the rows and the misfits that the settings make of a file's first records, or of a topic's\n" +
			"newest. Without a file or a topic, or with -, read JSON from standard input. It joins no group and writes nothing.",
		Example: `  qbeast-ingest preview --config ingest.yaml
  qbeast-ingest preview events.json --set shape.where="event_type <> 'heartbeat'"`,
		Args: cobra.MaximumNArgs(1),
	}
	s := newSettings(cmd)
	s.kafkaFlags()
	s.schemaFlag()
	s.envelopeFlag()
	s.flag("schema-registry", "schema_registry.url", "`URL` of the schema registry")
	location := cmd.Flags().String("table", "", "`TABLE` whose schema and settings to take (default: a new table, and the first pipeline)")
	limit := cmd.Flags().Int("limit", 100, "`NUMBER` of records to read")
	output := cmd.Flags().String("output", string(sheet.Aligned), "`FORMAT` of the rows: table, csv or json; with the last two, all else goes to stderr")
	reading := newFileFlags(cmd)
	cmd.Flag("format").Usage += "; of a topic's records: json, avro or protobuf"
	cmd.RunE = func(cmd *cobra.Command, sources []string) error {
		format, ctx := sheet.Format(*output), cmd.Context()
		if *limit < 1 || !slices.Contains([]sheet.Format{sheet.Aligned, sheet.CSV, sheet.JSON}, format) {
			return fault.Usagef("--limit must be above 0, and --output table, csv or json")
		}
		if len(sources) == 0 && slices.Contains([]string{"json", "avro", "protobuf"}, reading.options.Format) {
			s.set("format", reading.options.Format, "--format")
		}
		t, job, err := s.previewJob(*location, len(sources) > 0)
		if err != nil {
			return err
		}
		var batch *buffer.Batch
		if len(sources) == 0 && t.hasTopics() {
			batch, err = t.previewTopic(ctx, job, *limit)
		} else {
			if len(sources) == 0 || sources[0] == "-" {
				sources, reading.options.Format = []string{"-"}, cmp.Or(reading.options.Format, "json")
			}
			file, openErr := reading.open(ctx, sources, t)
			if openErr != nil {
				return openErr
			}
			batch, err = job.File(ctx, file, *limit)
		}
		if err != nil {
			return err
		}
		if format == sheet.Aligned {
			return printPreview(cmd.OutOrStdout(), cmd.OutOrStdout(), format, batch)
		}
		return printPreview(cmd.OutOrStdout(), cmd.ErrOrStderr(), format, batch)
	}
	return cmd
}

func (s *settings) previewJob(location string, isFile bool) (t *target, job preview.Job, err error) {
	if location != "" {
		t, err = s.open(location, table.OpenDelta)
	} else {
		t, err = s.load("")
	}
	if err == nil && location != "" {
		_, err = t.inheritRules()
	} else if err == nil {
		t.options, err = wiring.TableOptions(t.config, t.pipeline, t.logger)
	}
	if err == nil && t.Table != nil {
		_, err = t.inheritRules()
	}
	if err != nil {
		return nil, job, err
	}
	job.Schema, job.Memory = t.options.Schema, wiring.Policy(t.config, t.pipeline).BufferSize
	if isFile || !t.hasTopics() {
		job.Layout, err = wiring.FileLayout(t.config, t.pipeline)
	} else {
		job.Layout, err = wiring.Layout(t.config, t.pipeline, nil, nil)
	}
	if err == nil && t.Table != nil {
		job.Schema, job.Layout = t.Schema(), job.Layout.For(t.Table)
	}
	return t, job, err
}

func (t *target) previewTopic(ctx context.Context, job preview.Job, limit int) (*buffer.Batch, error) {
	subscription, err := wiring.Subscription(t.pipeline)
	if err != nil {
		return nil, err
	}
	brokers, topics, err := wiring.Describe(ctx, t.config, subscription)
	if err != nil {
		return nil, err
	}
	defer brokers.Close()
	records, err := brokers.Newest(ctx, topics, limit)
	if err != nil {
		return nil, err
	}
	return job.Records(ctx, records)
}

// printPreview writes the rows to out, and all else to notes.
func printPreview(out, notes io.Writer, format sheet.Format, b *buffer.Batch) error {
	var header []scalar.Cell
	var columns [][]scalar.Cell
	rows := make([][]scalar.Cell, b.Rows.Rows())
	for _, n := range b.Rows.Schema.Root.Children {
		header, columns = append(header, scalar.String(n.Name)), append(columns, []scalar.Cell{scalar.String(n.Name), scalar.String(n.Type.String())})
		printer := scalar.NewPrinter(b.Rows, n, scalar.Text)
		for i := range rows {
			rows[i] = append(rows[i], printer.At(i))
		}
	}
	schemaErr := sheet.WriteAll(notes, sheet.Aligned, []scalar.Cell{scalar.String("column"), scalar.String("type")}, columns)
	fmt.Fprintln(notes)
	rowsErr := sheet.WriteAll(out, format, header, rows)
	fmt.Fprintln(notes)
	for _, m := range b.Misfits {
		if m.Record.Topic == "" {
			fmt.Fprintf(notes, "misfit: record %d: %s\n", m.Record.Offset, printable(m.Cause.Error()))
		} else {
			fmt.Fprintln(notes, "misfit:", printable(m.Err().Error()))
		}
	}
	for _, warning := range b.Warnings {
		fmt.Fprintln(notes, "warning:", printable(warning))
	}
	if b.More {
		fmt.Fprintln(notes, "warning: the other records had no room within memory_limit")
	}
	printChanges(notes, b)
	_, err := fmt.Fprintf(notes, "%s gave %s: %d filtered, %d rescued, %s.\n",
		count(b.Read(), "record"), count(int64(len(rows)), "row"), b.Filtered, b.Rescued, count(int64(len(b.Misfits)), "misfit"))
	return errors.Join(schemaErr, rowsErr, err)
}

// printChanges says what the records ask of a keyed table, since not all of that shows in their rows.
func printChanges(notes io.Writer, b *buffer.Batch) {
	if b.Changes != nil {
		ops := map[keyed.Op]int64{}
		for _, c := range b.Changes.List {
			ops[c.Op]++
		}
		fmt.Fprintf(notes, "By the key %s, the records make %s, %s and %s.\n", printable(b.Changes.Key.String()),
			count(ops[keyed.Put], "upsert"), count(ops[keyed.Delete]+ops[keyed.Tombstone], "delete"), count(ops[keyed.Truncate], "truncate"))
		if n := len(b.Changes.Unchanged); n > 0 {
			fmt.Fprintf(notes, "The table's last rows would fill in %s that the database did not send.\n", count(int64(n), "value"))
		}
	} else if b.Deletes > 0 {
		fmt.Fprintf(notes, "Deletes and truncates have no row to show: %s.\n", count(b.Deletes, "record"))
	}
	if b.Notices > 0 {
		fmt.Fprintf(notes, "Heartbeats and other notices are skipped: %s.\n", count(b.Notices, "record"))
	}
}
