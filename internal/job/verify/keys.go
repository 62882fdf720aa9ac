package verify

import (
	"context"
	"fmt"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// duplicates checks that a keyed table has at most one live row for each key.
func duplicates(ctx context.Context, t *table.Table) ([]Fault, error) {
	s := t.Snapshot()
	if !s.Key.IsSet() {
		return nil, nil
	}
	found, err := t.Duplicates(ctx, s, s.Key, false)
	if err != nil || found.Keys == 0 {
		return nil, err
	}
	problem := fmt.Sprintf("%d values of the key %s have more than one live row, as after another program's append; 'qbeast-ingest deduplicate' keeps one of each", found.Keys, s.Key)
	return []Fault{{Table: t.Location(), Problem: problem}}, nil
}
