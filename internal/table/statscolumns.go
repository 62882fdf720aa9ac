package table

import (
	"slices"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
)

const defaultStatsColumns = 32

// statsColumns returns the columns for which a table's properties ask for statistics.
func statsColumns(s *schema.Schema, properties map[string]string) (columns []*schema.Node) {
	for n := range s.Root.All() {
		if n.Rep == 0 && n.Type.Kind != schema.Struct {
			columns = append(columns, n)
		}
	}
	if list := properties["delta.dataSkippingStatsColumns"]; list != "" {
		names := strings.Split(strings.ToLower(strings.NewReplacer("`", "", " ", "").Replace(list)), ",")
		return slices.DeleteFunc(columns, func(n *schema.Node) bool {
			for ; n.Parent != nil; n = n.Parent {
				if slices.Contains(names, strings.ToLower(n.Path())) {
					return false
				}
			}
			return true
		})
	}
	count, err := strconv.Atoi(properties["delta.dataSkippingNumIndexedCols"])
	if err != nil {
		count = defaultStatsColumns
	}
	if count < 0 {
		return columns
	}
	return columns[:min(count, len(columns))]
}
