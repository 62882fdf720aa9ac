package config

import (
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/expr"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/route"
)

// Key makes a table keep one row for each value of some columns.
type Key struct {
	Columns        []string `key:"columns" stored:"true" help:"Columns that identify a row. With envelope: debezium they default to the fields of the record's key."`
	Keep           string   `key:"keep" stored:"true" default:"last" oneof:"last,first,all" help:"last replaces a key's row, first drops duplicates, and all keeps Debezium's changes as a log."`
	OrderBy        string   `key:"order_by" stored:"true" help:"Number, date or timestamp column whose higher value wins. Without it, and on a tie, the later offset wins."`
	DeleteWhen     string   `key:"delete_when" stored:"true" help:"Spark SQL condition under which a row deletes its key's row. A tombstone always does."`
	MaxDeadPercent int      `key:"max_dead_percent" default:"25" help:"Share of an indexed file's rows that may be replaced or deleted before the file is rewritten."`
}

// KeyCache says where the key indexes of data files are kept. It can be deleted at any time.
type KeyCache struct {
	Directory string `key:"directory" help:"Directory for the key indexes of keyed tables. If unset, they are in temporary files, and a restart builds them again."`
	Size      Size   `key:"size" default:"10GiB" help:"Disk space for the key indexes of all pipelines together. A row takes 12 to 36 bytes."`
}

func (k *checker) key(p Pipeline) {
	key, isDebezium := p.Key, p.Envelope == "debezium"
	for i, name := range key.Columns {
		k.require(!slices.ContainsFunc(key.Columns[:i], func(other string) bool { return schema.Fold(other) == schema.Fold(name) }), "key.columns", "key.columns lists %q twice", name)
	}
	k.require(key.MaxDeadPercent >= 1 && key.MaxDeadPercent <= 100, "key.max_dead_percent", "key.max_dead_percent must be from 1 to 100")
	if key.DeleteWhen != "" {
		if _, err := expr.CompileCondition(key.DeleteWhen, nil, expr.Options{AllowUnseen: true}); err != nil {
			k.add("key.delete_when", fmt.Errorf("key.delete_when: %w", err))
		}
	}
	if !k.daemon { // A command may take the rest from the table.
		return
	}
	k.require(key.Keep == "last" || key.OrderBy == "" && key.DeleteWhen == "", "key.keep", "key.keep: %s never replaces or deletes a row, so it takes no key.order_by or key.delete_when", key.Keep)
	isKeyed := len(key.Columns) > 0 || isDebezium
	k.require(isKeyed || key.Keep == "last" && key.OrderBy == "" && key.DeleteWhen == "", "key.columns", "the other keys under key need key.columns, or envelope: debezium")
	k.require(key.Keep != "all" || isDebezium, "key.keep", "key.keep: all needs envelope: debezium; without key, a table keeps all its rows anyway")
	k.require(key.Keep != "first" || !isDebezium, "key.keep", "key.keep: first would drop all of Debezium's updates; use last or all")
	k.require(!isKeyed || key.Keep == "all" || route.Column(p.Table) == "", "table",
		"a keyed table cannot be routed by a column, since a delete does not say where its row went; route by {topic}, or use partition_by")
}
