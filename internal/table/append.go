package table

import (
	"context"

	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// Append commits rows together with the advances that account for them. kind
// is [Stage] or [Direct]. The first append creates the table.
func (t *Table) Append(ctx context.Context, kind Kind, rows *column.Batch, advances []txn.Advance) (Commit, error) {
	return t.apply(ctx, change{
		kind: kind,
		transaction: txn.Transaction{
			Operation: "STREAMING UPDATE", Parameters: map[string]string{"outputMode": "Append"}, Advances: advances,
		},
		write: func(ctx context.Context) (*draft, error) {
			d, err := t.newDraft(ctx, rows.Schema, kind == Direct)
			switch {
			case err != nil:
				return nil, err
			case kind == Direct:
				return d, d.indexBatch(ctx, rows)
			default:
				return d, d.stage(ctx, rows)
			}
		},
	})
}
