package deletion

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
)

// Retention expires the rows in which Column is older than MaxAge. A MaxAge of 0 keeps all rows.
type Retention struct {
	Column string
	MaxAge time.Duration
}

// grace is how long an expired row may wait for the rest of its file. Without it, every pass would rewrite the oldest files.
func (r Retention) grace() time.Duration { return min(r.MaxAge/10, 24*time.Hour) }

// Interval is how often it is worth looking for expired rows.
func (r Retention) Interval() time.Duration { return min(max(r.grace()/2, time.Second), time.Hour) }

// Check refuses a rule that cannot apply to the table, as far as that is known yet.
func (r Retention) Check(t *table.Table) error {
	if r.MaxAge == 0 || t.Schema() == nil {
		return nil
	}
	_, err := r.column(t.Schema())
	if err := cmp.Or(err, t.Snapshot().CheckMutable()); err != nil {
		return fault.Usagef("retention: %w", err)
	}
	return nil
}

// column follows a column that has been renamed.
func (r Retention) column(s *schema.Schema) (*schema.Node, error) {
	n, err := s.Column(r.Column)
	if renamed := s.Root.Receiver(r.Column); renamed != nil {
		n, err = renamed, nil
	}
	if err == nil && !scalar.IsTime(n.Type) {
		err = fmt.Errorf("column %q is %s, and must be a timestamp or a date; 'qbeast-ingest schema alter' can change it", n.Name, n.Type)
	}
	return n, err
}

func (r Retention) before(cutoff time.Time) Condition {
	return func(s *schema.Schema) (*filter.Filter, error) {
		n, err := r.column(s)
		if err != nil {
			return nil, err
		}
		return filter.Before(n, cutoff), nil
	}
}

// CountExpired returns how many of the rows are past their age already.
func (r Retention) CountExpired(rows *column.Batch) (expired int64) {
	if r.MaxAge == 0 {
		return 0
	}
	where, err := r.before(time.Now().Add(-r.MaxAge))(rows.Schema)
	if err != nil { // Expire reports it.
		return 0
	}
	matched, _ := where.Match(rows, nil) // A comparison cannot fail.
	for _, isOld := range matched {
		if isOld {
			expired++
		}
	}
	return expired
}

// Expire deletes what has expired by the store's clock. It drops whole files at
// once, and rewrites one only when a row of it is past its grace. A null never expires.
func (r Retention) Expire(ctx context.Context, t *table.Table, roundSize int64) (Result, error) {
	if r.MaxAge == 0 {
		return Result{}, nil
	}
	if s, err := t.Refresh(ctx); err != nil || !s.Exists() {
		return Result{}, err
	}
	now, err := store.Now(ctx, t.Store())
	if err != nil {
		return Result{}, err
	}
	cutoff := now.Add(-r.MaxAge).UTC().Truncate(time.Second)
	return Deletion{
		Where: r.before(cutoff), overdue: r.before(cutoff.Add(-r.grace())), RoundSize: roundSize, yields: change.PauseRewrites,
		Predicate: fmt.Sprintf("%s < TIMESTAMP '%s'", schema.Quote(r.Column), cutoff.Format(time.DateTime)),
	}.Run(ctx, t)
}
