package table

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/columnmapping"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/partition"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// SetSchema says which columns the draft's rows have from now on. It gives
// them the physical names and the partitioning that they will have in the table.
func (d *Draft) SetSchema(s *schema.Schema) (err error) {
	if d.Schema != nil && !d.suitsMapping(d.Base) {
		return ErrStale
	}
	if d.StartsAfresh { // The schema may be another table's.
		s = columnmapping.Strip(s)
	}
	s, hasNew := d.Base.Mapping.Assign(s, d.Base.Schema, d.Schema)
	d.Schema, d.mapping, d.takesIDs = s, d.Base.Mapping, d.takesIDs || hasNew
	if err := d.numberFields(); err != nil {
		return err
	}

	names := d.Base.PartitionColumns
	if given := d.Table.options.PartitionBy; !d.Base.Exists() || d.StartsAfresh && len(given) > 0 {
		names = given
	} else if err := d.Base.checkPartitionBy(given); err != nil {
		return err
	}
	d.partitions, err = partition.New(s, names)
	return fault.Usage(err)
}

// PartitionColumns are those of the draft's files.
func (d *Draft) PartitionColumns() []string { return d.partitions.Names }

// suitsMapping reports whether the draft's files know their columns as the table does now.
// They do not if another writer has taken the IDs of the draft's new columns.
func (d *Draft) suitsMapping(now *Snapshot) bool {
	return now.Mapping.Mode == d.mapping.Mode && (!d.takesIDs || now.Mapping.LastID == d.mapping.LastID)
}

// stored returns a view of a batch with physical names, and without the partition columns.
func (d *Draft) stored(batch *column.Batch) *column.Batch { return batch.View(d.partitions.Stored) }

// checkPartitionBy refuses the user's partition columns if the table exists and has others.
func (s *Snapshot) checkPartitionBy(given []string) error {
	isSame := func(a, b string) bool { return partition.Column(s.Schema, a) == partition.Column(s.Schema, b) }
	if len(given) == 0 || !s.Exists() || slices.EqualFunc(given, s.PartitionColumns, isSame) {
		return nil
	}
	has := fmt.Sprintf("is partitioned by %q", s.PartitionColumns)
	if len(s.PartitionColumns) == 0 {
		has = "has no partitions"
	}
	return fault.Usagef("the table %s, and partition_by is %q; unset it, or copy the rows with 'qbeast-ingest load NEW_TABLE THIS_TABLE --partition-by'", has, given)
}

// checkNotIndexed refuses to index a partition column, which has one value in each file.
func checkNotIndexed(partitionColumns []string, indexed qbeast.Columns) error {
	for _, c := range indexed {
		if slices.ContainsFunc(partitionColumns, func(name string) bool { return schema.Fold(name) == schema.Fold(c.Name) }) {
			return fault.Usagef("column %q is a partition column, so it cannot be indexed; index others, since filters on it skip files anyway", c.Name)
		}
	}
	return nil
}

// checkPartitions refuses partition columns that do not suit the table, or the columns to index, as far as those are known yet.
func (t *Table) checkPartitions(indexed qbeast.Columns) error {
	s, names := t.Snapshot(), t.options.PartitionBy
	if s.Exists() {
		return cmp.Or(s.checkPartitionBy(names), checkNotIndexed(s.PartitionColumns, indexed))
	}
	return checkNotIndexed(names, indexed)
}
