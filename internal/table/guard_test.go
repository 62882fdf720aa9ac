package table_test

import (
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
)

func TestTheGuardLastsAsLongAsTheSettingsThatNeedIt(t *testing.T) {
	rules := func(settings string) string {
		return `{"version":1,"sources":[{"settings":{}},{"settings":{` + settings + `}}]}`
	}
	f := create(t, "id:long", indexedOn(t, "id", 100))
	f.stage(`{"id":1}`)
	for _, c := range []struct {
		property, value string
		isGuarded       bool
	}{
		{table.RulesProperty, rules(`"on_error":"stop","decode.epoch_unit":"ms"`), false},
		{table.RulesProperty, rules(`"on_error":"rescue"`), true},
		{table.RulesProperty, rules(`"shape.drop":["email"]`), true},
		{table.RulesProperty, rules(`"a_setting_yet_to_come":1`), true},
		{table.KeyProperty, `{"columns":["id"]}`, true},
		{table.RouteProperty, "service", true},
		{table.MemberProperty, "/lake/logs_.route", true},
	} {
		for _, value := range []string{c.value, ""} {
			_, err := f.Commit(t.Context(), change.Amend{Operation: "SET TBLPROPERTIES", Properties: map[string]string{c.property: value}})
			must(t, err)
			if got := f.Snapshot().Property("delta.constraints.qbeast_ingest_needs_a_later_release") != ""; got != (c.isGuarded && value != "") {
				t.Errorf("with %s=%s, the table is guarded: %t", c.property, value, got)
			}
			if checked := f.Constraints(); len(checked) > 0 {
				t.Errorf("rows are held to %v", checked)
			}
		}
	}
}
