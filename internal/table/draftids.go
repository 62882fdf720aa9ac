package table

import (
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/fieldid"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/partition"
)

// FieldIDs returns those that the table records, or nil if its files are not written for Iceberg.
func (s *Snapshot) FieldIDs() (fieldid.Set, error) {
	ids, err := fieldid.Parse(s.Property(fieldid.Property))
	return ids, fault.Permanent(err)
}

// numberFields gives the draft's columns their IDs, if the table records any or is made to.
func (d *Draft) numberFields() error {
	recorded, err := d.Base.FieldIDs()
	if err != nil || recorded == nil && (d.Base.Exists() || !d.Table.options.ForIceberg) {
		return err
	}
	known, agree := recorded.Join(d.fieldIDs)
	if !agree {
		return ErrStale
	}
	d.numbered, d.fieldIDs = known.Number(d.Schema)
	return nil
}

// declareFieldIDs records those that the draft's files have. It fails if another writer has given one of them to another field.
func (d *Draft) declareFieldIDs(now *Snapshot, properties map[string]string) error {
	if d.fieldIDs == nil || len(d.uploads) == 0 && now.Exists() {
		return nil
	}
	recorded, err := now.FieldIDs()
	if err != nil {
		return err
	}
	all, agree := recorded.Join(d.fieldIDs)
	if !agree || recorded == nil && now.Exists() { // An Iceberg table may have numbered the fields meanwhile.
		return ErrStale
	}
	if len(all) > len(recorded) {
		properties[fieldid.Property] = all.String()
	}
	return nil
}

// inFile returns a view of a batch as the file of a partition has it. For Iceberg, that is with field IDs, and
// with the partition columns after the others. A null one is left out, since its rows may hold empty strings.
func (d *Draft) inFile(batch *column.Batch, values partition.Values) *column.Batch {
	if d.numbered == nil {
		return d.stored(batch)
	}
	if !d.isPartitioned() {
		return batch.View(d.numbered)
	}
	var stored, partitioning []schema.Field
	for _, n := range d.numbered.Root.Children {
		if !slices.Contains(d.partitions.Names, n.Name) {
			stored = append(stored, n.Field)
		} else if values[n.PhysicalName()] != "" {
			partitioning = append(partitioning, n.Field)
		}
	}
	s, _ := schema.New(append(stored, partitioning...)) // Columns of a valid schema are valid.
	return batch.View(s)
}
