package table

import (
	"slices"
	"strconv"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Delta's properties for the columns that have statistics. The list overrides the count.
const (
	statsListProperty  = "delta.dataSkippingStatsColumns"
	statsCountProperty = "delta.dataSkippingNumIndexedCols"
	defaultStatsCount  = 32
)

// statsColumns returns the columns that get statistics: those that the table's properties ask for, and the indexed ones.
func (d *draft) statsColumns() []*schema.Node {
	leaves := statsLeaves(d.schema)
	count, err := strconv.Atoi(d.properties[statsCountProperty])
	if err != nil {
		count = d.statsCount()
	}
	list := strings.Split(strings.ToLower(strings.NewReplacer("`", "", " ", "").Replace(d.properties[statsListProperty])), ",")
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
	return n.Parent != nil && (slices.Contains(list, strings.ToLower(n.Path())) || isListed(n.Parent, list))
}

// relistStats makes the list of columns with statistics follow those that an alteration renames or drops.
func (d *draft) relistStats(properties map[string]string) {
	var list []string
	var changed bool
	for entry := range strings.SplitSeq(properties[statsListProperty], ",") {
		path := strings.Split(strings.NewReplacer("`", "", " ", "").Replace(entry), ".")
		old, _ := follow(d.base.Schema, path)
		switch now, quoted := follow(d.schema, path); {
		case old == nil || now != nil && now.Path() == old.Path():
			list = append(list, entry)
		case now != nil:
			list, changed = append(list, quoted), true
		default:
			changed = true
		}
	}
	if changed && len(list) == 0 {
		delete(properties, statsListProperty)
	} else if changed {
		properties[statsListProperty] = strings.Join(list, ",")
	}
}

// follow returns the column that has or once had a path, or nil, and its path as Spark SQL quotes it.
func follow(s *schema.Schema, path []string) (*schema.Node, string) {
	n, quoted := s.Root, make([]string, len(path))
	for depth, name := range path {
		if n = n.Receiver(name); n == nil {
			return nil, ""
		}
		quoted[depth] = quote(n.Name)
	}
	return n, strings.Join(quoted, ".")
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// mayIndex reports whether a column is indexed. Until auto-indexing has chosen, any may be.
func (d *draft) mayIndex(n *schema.Node) bool {
	columns, _ := d.index.Choice()
	for _, c := range columns {
		if d.schema.Root.Child(c.Name) == n {
			return true
		}
	}
	return columns == nil
}

// statsCount returns how many columns get statistics if the table does not say.
// Engines read none past the count, so a new table's reaches its last indexed column.
// An older table's stays: delta-rs can skip a file that lacks statistics within the count.
func (d *draft) statsCount() int {
	count := defaultStatsCount
	if d.overwrites && d.rebuild == nil || !d.base.Exists() || len(d.base.Index.Revisions) == 0 && d.base.Property(creatorProperty) != "" {
		for i, leaf := range statsLeaves(d.schema) {
			if d.mayIndex(leaf) {
				count = max(count, i+1)
			}
		}
	}
	return count
}

// declareStatsCount records a count that is not Delta's default, once the indexed columns are known.
func (d *draft) declareStatsCount(properties map[string]string) {
	columns, _ := d.index.Choice()
	if count := d.statsCount(); columns != nil && count > defaultStatsCount && properties[statsCountProperty]+properties[statsListProperty] == "" {
		properties[statsCountProperty] = strconv.Itoa(count)
	}
}
