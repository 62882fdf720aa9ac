package table

import (
	"fmt"
	"maps"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/constraint"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Constraints are those that new rows must meet.
func (t *Table) Constraints() constraint.Set {
	if s := t.Snapshot(); s.Exists() || t.options.Schema == nil {
		return s.constraints
	}
	return constraint.Of(t.options.Schema, nil, t.options.PartitionBy)
}

// AllowsTimestampNTZ reports whether the table's protocol lets it take a timestamp_ntz column.
func (t *Table) AllowsTimestampNTZ() bool { return !t.Snapshot().NoTimestampNTZ }

// checkConstraints refuses a table whose rows could not be held to them, or given their defaults.
func (s *Snapshot) checkConstraints() error {
	if len(s.constraints) == 0 {
		return nil
	}
	_, err := s.constraints.Bind(s.Schema)
	if err == nil {
		err = constraint.CheckDefaults(s.Schema)
	}
	if err != nil {
		return fault.Permanent(fmt.Errorf("%w; drop it with the engine that made the table, or copy the rows with 'qbeast-ingest load NEW_TABLE THIS_TABLE'", err))
	}
	return nil
}

// CheckKeepsConstraints refuses a schema that changes a column which one of the table's constraints needs, or that a default does not fit.
func (s *Snapshot) CheckKeepsConstraints(altered *schema.Schema) error {
	enforcer, err := s.constraints.Bind(s.Schema)
	if err == nil {
		err = enforcer.CheckKeeps(altered)
	}
	if err == nil {
		err = constraint.CheckDefaults(altered)
	}
	return fault.Usage(err)
}

// checkRows holds new rows to the constraints once more. They fail if they were made before the table had one, or with other defaults.
func (d *Draft) checkRows(batch *column.Batch) error {
	if d.CopiesRows {
		return nil
	}
	if d.Base.Exists() && !d.StartsAfresh && !maps.Equal(defaultsOf(d.Base.Schema), defaultsOf(batch.Schema)) {
		return fmt.Errorf("%w: the rows were made with other defaults", ErrSchemaChanged)
	}
	if len(d.Base.constraints) == 0 {
		return nil
	}
	enforcer, err := d.Base.constraints.Bind(batch.Schema)
	if err == nil {
		err = enforcer.Check(batch)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrSchemaChanged, err)
	}
	return nil
}

// defaultsOf returns the expressions by column.
func defaultsOf(s *schema.Schema) map[string]string {
	defaults := map[string]string{}
	for _, n := range s.Root.Children {
		if n.Default() != "" {
			defaults[n.Name] = n.Default()
		}
	}
	return defaults
}
