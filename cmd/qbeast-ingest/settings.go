package main

import (
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
)

// settings collects the flags that stand for config keys, in the order given, so that the last one wins.
type settings struct {
	cmd     *cobra.Command
	sources config.Sources
}

func newSettings(cmd *cobra.Command) *settings {
	s := &settings{cmd: cmd, sources: config.Sources{Getenv: os.Getenv}}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&s.sources.File, "config", "", "YAML `FILE` of settings, which flags override")
	cmd.Flags().Func("set", "set any key of the config file, as `KEY=VALUE`", func(text string) error {
		key, value, found := strings.Cut(text, "=")
		if !found { // An error from here would repeat the text, which may hold a secret.
			cmd.PreRunE = func(*cobra.Command, []string) error { return fault.Usagef("a --set has no =; write KEY=VALUE") }
			return nil
		}
		s.set(key, value, "--set "+key)
		return nil
	})
	return s
}

func (s *settings) set(key, value, origin string) {
	s.sources.Overrides = append(s.sources.Overrides, config.Override{Key: key, Value: value, Origin: origin})
}

// flag adds a flag that sets a key.
func (s *settings) flag(name, key, help string) {
	s.cmd.Flags().Func(name, help, func(value string) error {
		s.set(key, value, "--"+name)
		return nil
	})
}

// list adds a flag whose repetitions add up.
func (s *settings) list(name, key, help string) {
	var items []string
	s.cmd.Flags().Func(name, help, func(item string) error {
		items = append(items, item)
		s.set(key, strings.Join(items, ","), "--"+name)
		return nil
	})
}

func (s *settings) toggle(name, key, help string) {
	s.cmd.Flags().BoolFunc(name, help, func(value string) error {
		s.set(key, value, "--"+name)
		return nil
	})
}

func (s *settings) kafkaFlags() {
	s.list("brokers", "kafka.brokers", "seed brokers, as `HOST:PORT,...`")
	s.list("topic", "topics", "`TOPIC` to consume; may be repeated")
	s.flag("app-id", "app_id", "`ID` under which the table records the offsets (default qbeast-ingest)")
}

func (s *settings) formatFlags() {
	s.flag("format", "format", "`FORMAT` of the records: json, avro or protobuf (default json)")
	s.flag("schema-registry", "schema_registry.url", "`URL` of the schema registry")
}

func (s *settings) memoryFlag() {
	s.flag("memory-limit", "memory_limit", "`SIZE` of memory to stay within (default: 85% of the container's limit, or 1GiB)")
}

func (s *settings) schemaFlag() {
	s.flag("schema", "schema", "`FILE` with a new table's schema, as Delta's JSON (default: inferred)")
}

func (s *settings) partitionFlag() {
	s.list("partition-by", "partition_by", "partition `COLUMNS` of a new table, with commas between them")
}

func (s *settings) envelopeFlag() {
	s.flag("envelope", "envelope", "`ENVELOPE` of the records: debezium, or none (default none)")
}

func (s *settings) keyFlags() {
	s.list("key", "key.columns", "`COLUMNS` that identify a row, with commas between them")
	s.flag("order-by", "key.order_by", "`COLUMN` whose higher value wins among the rows of one key")
	s.flag("keep", "key.keep", "`WHICH` row of a key stays: last or first, or all of Debezium's changes (default last)")
}

func (s *settings) daemonFlags() {
	s.kafkaFlags()
	s.flag("table", "table", "`TABLE` to write: a directory, or an s3://, az://, abfss:// or gs:// URL")
	s.indexFlags()
	s.partitionFlag()
	s.schemaFlag()
	s.formatFlags()
	s.envelopeFlag()
	s.keyFlags()
	s.flag("flush-interval", "staging.flush_interval", "`DURATION` that a record may wait for its commit (default 10s)")
	s.memoryFlag()
	s.flag("group", "group", "consumer `GROUP` (default: derived from the table)")
	s.flag("listen", "listen", "`ADDRESS` of the status page, /metrics and /healthz (default 127.0.0.1:9464)")
	s.flag("until", "until", "exit once the records from before this `TIME` are committed")
	s.toggle("until-caught-up", "until_caught_up", "exit once the records that the topics hold now are committed")
}

func (s *settings) indexFlags() {
	s.list("columns-to-index", "index.columns", "columns of a new table's index, as `NAME[:TYPE],...` or auto")
	s.flag("column-stats", "index.column_stats", "ranges and bins of the indexed columns, as `JSON`")
	s.flag("cube-size", "index.cube_size", "`ROWS` in a cube, and about those in a file (default: the table's, or 500000)")
	s.flag("staging-size", "staging.size", "Parquet `SIZE` at which staged rows are indexed; 0 stages nothing (default 256MiB)")
}

// limitMemory gives the collector the limit, unless GOMEMLIMIT is lower.
func limitMemory(c config.Config) {
	const code = 32 << 20 // The collector does not count the program's own pages.
	limit := int64(c.MemoryLimit)
	debug.SetMemoryLimit(min(limit-min(code, limit/4), debug.SetMemoryLimit(-1)))
	// The heap is mostly columns, which hold no pointers, so collecting it early costs little.
	collectAt(40)
}

// collectAt says by how many percent the heap may grow between collections, unless GOGC does.
func collectAt(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

func newLogger(c config.Log, out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.Level}
	if c.Format == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}
