package table

import (
	"encoding/json"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/constraint"
)

// These properties say how a table's rows are made, as [KeyProperty] does.
const (
	// RulesProperty holds the settings by which a table's rows are made from records.
	RulesProperty = "qbeast.ingest.rows"
	// RouteProperty holds, in a route's own table, the column that names the tables.
	RouteProperty = "qbeast.ingest.route"
	// MemberProperty holds, in each of the others, the location of the route's own table.
	MemberProperty = "qbeast.ingest.routed"
)

// guardProperty is a CHECK constraint that every row meets. The first release reads none of the properties
// above, and so would write wrong rows, but it refuses a table with any constraint. Other engines go on as before.
const guardProperty = "delta.constraints.qbeast_ingest_needs_a_later_release"

// harmlessSettings are those of the rules that the first release has too, or that change no row of its.
var harmlessSettings = []string{
	"unknown_fields", "on_error", "decode.time_zone", "decode.epoch_unit", "decode.trust_epoch_unit",
	"limits.record_size", "limits.nesting", "limits.columns", "limits.tables",
}

// declareGuard gives a table the guard for just as long as it needs it, so that undoing the settings lets the first release back in.
func declareGuard(properties map[string]string) {
	if properties[KeyProperty]+properties[RouteProperty]+properties[MemberProperty] != "" || outgrowsFirstRelease(properties[RulesProperty]) {
		properties[guardProperty] = constraint.AlwaysMet
	} else {
		delete(properties, guardProperty)
	}
}

func outgrowsFirstRelease(text string) bool {
	var rules struct {
		Sources []struct{ Settings map[string]json.RawMessage }
	}
	if text != "" && json.Unmarshal([]byte(text), &rules) != nil {
		return true
	}
	for _, source := range rules.Sources {
		for name, value := range source.Settings {
			if !slices.Contains(harmlessSettings, name) || string(value) == `"rescue"` {
				return true
			}
		}
	}
	return false
}
