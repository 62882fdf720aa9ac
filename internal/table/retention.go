package table

import (
	"context"
	"fmt"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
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

// CheckRetention refuses a rule that cannot apply to the table, as far as that is known yet.
func (t *Table) CheckRetention(r Retention) error {
	if r.MaxAge == 0 || t.Schema() == nil {
		return nil
	}
	_, err := r.column(t.Schema())
	if err == nil {
		err = t.State().requireMutable()
	}
	if err != nil {
		return fmt.Errorf("retention: %w", err)
	}
	return nil
}

// column follows a column that has been renamed.
func (r Retention) column(s *schema.Schema) (*schema.Node, error) {
	n, err := s.Column(r.Column)
	if renamed, _ := follow(s, []string{r.Column}); renamed != nil {
		n, err = renamed, nil
	}
	if err == nil && !scalar.IsTime(n.Type) {
		err = fmt.Errorf("column %q is %s, and must be a timestamp or a date; 'qbeast-ingest schema alter' can change it", n.Name, n.Type)
	}
	return n, err
}

// Expire deletes what has expired. It drops whole files at once, and rewrites
// one only when a row of it is past its grace. A null never expires.
func (t *Table) Expire(ctx context.Context, r Retention, roundSize int64) (Deleted, error) {
	if r.MaxAge == 0 {
		return Deleted{}, nil
	}
	if state, err := t.Refresh(ctx); err != nil || !state.Exists() {
		return Deleted{}, err
	}
	n, err := r.column(t.Schema())
	if err != nil {
		return Deleted{}, err
	}
	olderThan := func(age time.Duration) string {
		cutoff := time.Now().Add(-age).UTC()
		if n.Type.Kind == schema.Date { // The whole day must be that old.
			cutoff = cutoff.Truncate(24 * time.Hour)
		}
		return fmt.Sprintf("%s < TIMESTAMP '%s'", quote(n.Name), cutoff.Format(time.DateTime))
	}
	return t.Delete(ctx, Deletion{Where: olderThan(r.MaxAge), urgent: olderThan(r.MaxAge + r.grace()), RoundSize: roundSize, background: true})
}
