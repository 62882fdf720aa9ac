package change

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/keyed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// oldRows has some columns of the rows that keys have in a table.
type oldRows struct {
	*column.Batch
	// rowOf has each key's place in the batch.
	rowOf map[uint32]int
}

// readOld reads only the row groups that hold one of the keys. Each of those must have a place.
func readOld(ctx context.Context, t *table.Table, columns *schema.Schema, keys []uint32, places []place) (oldRows, error) {
	old := oldRows{column.NewBatch(columns), make(map[uint32]int, len(keys))}
	slices.SortFunc(keys, func(a, b uint32) int {
		return cmp.Or(table.ByAge(places[a].holder.File, places[b].holder.File), cmp.Compare(places[a].row, places[b].row))
	})
	keys = slices.Compact(keys)
	for next := 0; next < len(keys); {
		h, others := places[keys[next]].holder, roaring64.New()
		others.AddRange(0, uint64(h.Stored))
		for ; next < len(keys) && places[keys[next]].holder == h; next++ {
			others.Remove(uint64(places[keys[next]].row))
			old.rowOf[keys[next]] = next
		}
		for rows, err := range t.Read(ctx, table.Hiding{File: h.File, Rows: others, Stored: h.Stored}.Preview(), columns) {
			if err == nil {
				err = old.Append(rows)
			}
			if err != nil {
				return old, err
			}
		}
		if old.Rows() != next {
			return old, fmt.Errorf("data file %q lacks rows that its key index has; please report this", h.File.Path)
		}
	}
	return old, nil
}

// landing returns the rows of a batch that land, with their unchanged values filled in.
func landing(ctx context.Context, t *table.Table, batch *column.Batch, o keyed.Outcome, places []place) (_ *column.Batch, err error) {
	if len(o.Lands) == batch.Rows() && len(o.Copies) == 0 {
		return batch, nil
	}
	copies, keys, stored := map[*schema.Node]map[uint32]keyed.Copy{}, []uint32(nil), []*schema.Node(nil)
	for _, c := range o.Copies {
		n := batch.Schema.Root.Child(c.Column)
		if copies[n] == nil {
			copies[n] = map[uint32]keyed.Copy{}
		}
		if copies[n][c.Row] = c; c.FromTable {
			keys = append(keys, c.From)
			if !slices.Contains(stored, n) {
				stored = append(stored, n)
			}
		}
	}
	var old oldRows
	if len(keys) > 0 {
		if old, err = readOld(ctx, t, withTableNames(batch.Schema.Project(stored), t.Snapshot()), keys, places); err != nil {
			return nil, err
		}
	}
	rows := batch.NewLike()
	for _, n := range batch.Schema.Root.Children {
		for leaf := n.FirstLeaf; leaf < n.EndLeaf; leaf++ {
			to, own, copies := rows.Columns[leaf], batch.Columns[leaf], copies[n]
			for _, row := range o.Lands {
				switch c, isCopy := copies[row]; {
				case !isCopy:
					to.AppendRow(own, int(row))
				case c.FromTable:
					to.AppendRow(old.Columns[old.Schema.Root.Child(n.Name).FirstLeaf+leaf-n.FirstLeaf], old.rowOf[c.From])
				default:
					to.AppendRow(own, int(c.From))
				}
			}
		}
	}
	return rows, nil
}

// withTableNames gives columns the physical names by which the table's files know them.
func withTableNames(columns *schema.Schema, s *table.Snapshot) *schema.Schema {
	named, _ := s.Mapping.Assign(columns, s.Schema, nil)
	return named
}

// addOrigins notes where in Kafka each row that is held came from, if the table says so.
func addOrigins(ctx context.Context, t *table.Table, late *keyed.Late, held []keyed.Held, places []place) error {
	var keys []uint32
	for key := range held {
		if held[key].Exists {
			keys = append(keys, uint32(key))
		}
	}
	if len(keys) == 0 || len(late.Columns) == 0 {
		return nil
	}
	old, err := readOld(ctx, t, t.Schema().Select(func(n *schema.Node) bool { return slices.Contains(late.Columns, schema.Fold(n.Name)) }), keys, places)
	if err != nil {
		return err
	}
	for key, row := range old.rowOf {
		held[key].Origin = new(late.OriginOf(old.Batch, row))
	}
	return nil
}
