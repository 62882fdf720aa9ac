package table

import (
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// replacedProperty lists, with spaces between, the sets of columns that the table was once indexed on.
const replacedProperty = "qbeast.ingest.replacedIndexes"

// hasReplaced reports whether the table was once indexed on these columns, and is no longer.
// A replica that restarts with the settings that it always had must not fail for that.
func (s *State) hasReplaced(columns qbeast.Columns) bool {
	return columns != nil && slices.Contains(strings.Fields(s.Property(replacedProperty)), namesOf(columns))
}

func (d *draft) noteReplacedIndex(properties map[string]string) {
	columns, _ := d.index.Choice()
	replaced := append(strings.Fields(properties[replacedProperty]), namesOf(d.base.Index.Settings.Columns))
	replaced = slices.DeleteFunc(replaced, func(names string) bool { return names == "" || names == namesOf(columns) })
	if delete(properties, replacedProperty); len(replaced) > 0 {
		properties[replacedProperty] = strings.Join(replaced, " ")
	}
}

func namesOf(columns qbeast.Columns) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = schema.Fold(c.Name)
	}
	return strings.Join(names, ",")
}
