// Package wiring turns the config into the options of the packages that do the
// work, for the daemon and the commands alike.
package wiring

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/location"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/deadletter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
)

const (
	// deadLettersProperty holds the location of a dead-letter table that is not in the default place.
	deadLettersProperty = "qbeast.ingest.deadLetters"
	// FormatProperty holds the format of the records, if it is not JSON, for a replay that is given none.
	FormatProperty = "qbeast.ingest.format"
)

// Opener returns the store at a table's location.
type Opener func(location string) (*store.Retrying, error)

// Stores returns an opener whose stores show their outages in an account. Each call waits for as long as patience, or without end for 0.
func Stores(c config.Config, account *health.Account, patience time.Duration) Opener {
	return func(path string) (*store.Retrying, error) {
		options, err := storeOptions(c)
		if err != nil {
			return nil, err
		}
		s, err := location.Open(path, options)
		return &store.Retrying{Store: s, Health: account.Check(health.Store), Patience: patience}, fault.Usage(err)
	}
}

// Store returns the store at a table's location. It waits out any outage, and logs it.
func Store(c config.Config, path string, logger *slog.Logger) (*store.Retrying, error) {
	return Stores(c, Health(c, logger), 0)(path)
}

// Health returns a new account of what a pipeline or a command is waiting for.
func Health(c config.Config, logger *slog.Logger) *health.Account {
	return health.NewAccount(logger, c.StuckAfter)
}

// Policy returns a pipeline's staging rules.
func Policy(c config.Config, p config.Pipeline) staging.Policy {
	return staging.Policy{
		Size: int64(p.Staging.Size), MaxAge: p.Staging.MaxAge, MaxPercent: p.Staging.MaxPercent,
		FlushInterval: p.Staging.FlushInterval, BufferSize: bufferSize(c, p),
	}
}

// TableOptions returns the options of a pipeline's table.
func TableOptions(c config.Config, p config.Pipeline, logger *slog.Logger) (o table.Options, err error) {
	o = table.Options{BatchSize: batchSize(c), Properties: map[string]string{}, PartitionBy: p.PartitionBy, ForIceberg: IsPublished(p), Logger: logger}
	o.IndexesKey, o.KeyCache = isKeyed(p), KeyCache(c)
	maps.Copy(o.Properties, p.TableProperties)
	var errs [4]error
	o.Index, errs[0] = indexSettings(p.Index)
	o.Hooks, errs[1] = hooksOf(p.Hooks)
	if p.Schema != "" {
		o.Schema, errs[2] = readSchema(p.Schema)
	}
	if p.DeadLetters.Table != "" {
		var s store.Store
		s, errs[3] = Store(c, p.DeadLetters.Table, logger)
		if errs[3] == nil {
			o.Properties[deadLettersProperty] = s.Location()
		}
	}
	return o, fault.Usage(errors.Join(errs[:]...))
}

func indexSettings(i config.Index) (s qbeast.Settings, err error) {
	s.CubeSize, s.ColumnStats = i.CubeSize, i.ColumnStats
	if strings.EqualFold(i.Columns, "auto") {
		s.Auto = i.AutoMax
	} else if i.Columns != "" {
		s.Columns, err = qbeast.ParseColumns(i.Columns)
	}
	return s, err
}

func hooksOf(settings []config.Hook) (all []hooks.Hook, _ error) {
	for _, h := range settings {
		url, urlErr := h.URL.Reveal()
		token, tokenErr := h.Token.Reveal()
		hook, err := hooks.Webhook(h.Name, url, token), errors.Join(urlErr, tokenErr)
		if len(h.Command) > 0 {
			hook = hooks.Command(h.Name, h.Command[0], h.Command[1:]...)
			_, err = exec.LookPath(h.Command[0])
			if err != nil && strings.Contains(h.Command[0], " ") {
				err = fmt.Errorf("%w; no shell splits a command, so write it as a list", err)
			}
		}
		if err != nil {
			return nil, fmt.Errorf("hook %q: %w", h.Name, err)
		}
		all = append(all, hooks.WithTimeout(hook, h.Timeout))
	}
	return all, nil
}

func readSchema(path string) (*schema.Schema, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	s, err := schema.Parse(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if err != nil {
		return nil, fmt.Errorf("schema %s: %w", path, err)
	}
	for n := range s.Root.All() {
		if allowed := schema.ColumnName(n.Name); allowed != n.Name {
			return nil, fmt.Errorf("schema %s: Delta forbids the column name %q; call it %q, which receives the same field", path, n.Name, allowed)
		}
	}
	return s, nil
}

// DeadLetters opens the dead letters of a pipeline's table. Once there are any, the table knows where.
func DeadLetters(ctx context.Context, c config.Config, p config.Pipeline, main *table.Table, open Opener) (*deadletter.Table, error) {
	state := main.Snapshot()
	recorded := cmp.Or(state.Property(deadLettersProperty), main.Location()+"/_dead_letters")
	s, err := open(cmp.Or(p.DeadLetters.Table, recorded))
	if err != nil {
		return nil, err
	}
	if s.Location() != recorded && slices.ContainsFunc(slices.Collect(maps.Keys(state.Apps)), offsets.IsDead) {
		return nil, fault.Usagef("the table already has dead letters at %s, so they cannot go to %s; unset dead_letters.table", recorded, s.Location())
	}
	return deadletter.Open(ctx, s, main, lettersBatchSize(c))
}
