package table

import (
	"slices"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Delta's properties for the columns that have statistics. The list overrides the count.
const (
	StatsListProperty  = "delta.dataSkippingStatsColumns"
	statsCountProperty = "delta.dataSkippingNumIndexedCols"
	defaultStatsCount  = 32
)

// statsColumns returns the columns that get statistics: those that the table's properties ask for, and the indexed ones.
func (d *Draft) statsColumns() []*schema.Node {
	leaves := statsLeaves(d.partitions.Stored)
	count, err := strconv.Atoi(d.Properties[statsCountProperty])
	if err != nil {
		count = d.statsCount()
	}
	list := strings.Split(strings.ToLower(strings.NewReplacer("`", "", " ", "").Replace(d.Properties[StatsListProperty])), ",")
	var columns []*schema.Node
	for i, leaf := range leaves {
		asked := count < 0 || i < count
		if list[0] != "" {
			asked = isListed(leaf, list)
		}
		if asked || d.mayIndex(leaf) {
			columns = append(columns, leaf)
		}
	}
	return columns
}

// statsLeaves returns the columns that Delta counts, in which an array or map is one.
func statsLeaves(s *schema.Schema) (leaves []*schema.Node) {
	for n := range s.Root.All() {
		if n.Rep == 0 && n.Type.Kind != schema.Struct {
			leaves = append(leaves, n)
		}
	}
	return leaves
}

func isListed(n *schema.Node, list []string) bool {
	return n.Parent != nil && (slices.Contains(list, strings.ToLower(strings.ReplaceAll(n.Path(), " ", ""))) || isListed(n.Parent, list))
}

// mayIndex reports whether a column is indexed. Until auto-indexing has chosen, any may be.
func (d *Draft) mayIndex(n *schema.Node) bool {
	columns, _ := d.Index.Choice()
	for _, c := range columns {
		if d.partitions.Stored.Root.Child(c.Name) == n {
			return true
		}
	}
	return columns == nil
}

// statsCount returns how many columns get statistics if the table does not say.
// Engines read none past the count, so a new table's reaches its last indexed column.
// An older table's stays: delta-rs can skip a file that lacks statistics within the count.
func (d *Draft) statsCount() int {
	count := defaultStatsCount
	if d.StartsAfresh || !d.Base.Exists() || len(d.Base.Index.Revisions) == 0 && d.Base.IsOurs() {
		for i, leaf := range statsLeaves(d.partitions.Stored) {
			if d.mayIndex(leaf) {
				count = max(count, i+1)
			}
		}
	}
	return count
}

// declareStatsCount records a count that is not Delta's default, once the indexed columns are known.
func (d *Draft) declareStatsCount(properties map[string]string) {
	columns, _ := d.Index.Choice()
	if count := d.statsCount(); columns != nil && count > defaultStatsCount && properties[statsCountProperty]+properties[StatsListProperty] == "" {
		properties[statsCountProperty] = strconv.Itoa(count)
	}
}
