package change

import (
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// relistStats makes the list of columns with statistics follow those that an alteration renames or drops.
func relistStats(d *table.Draft, properties map[string]string) {
	var list []string
	var changed bool
	for entry := range strings.SplitSeq(properties[table.StatsListProperty], ",") {
		path := strings.Split(strings.NewReplacer("`", "", " ", "").Replace(entry), ".")
		old, _ := follow(d.Base.Schema, path)
		switch now, quoted := follow(d.Schema, path); {
		case old == nil || now != nil && now.Path() == old.Path():
			list = append(list, entry)
		case now != nil:
			list, changed = append(list, quoted), true
		default:
			changed = true
		}
	}
	if changed && len(list) == 0 {
		delete(properties, table.StatsListProperty)
	} else if changed {
		properties[table.StatsListProperty] = strings.Join(list, ",")
	}
}

// follow returns the column that has or once had a path, or nil, and its path as Spark SQL quotes it.
func follow(s *schema.Schema, path []string) (*schema.Node, string) {
	n, quoted := s.Root, make([]string, len(path))
	for depth, name := range path {
		n = n.Receiver(name)
		if n == nil {
			return nil, ""
		}
		quoted[depth] = schema.Quote(n.Name)
	}
	return n, strings.Join(quoted, ".")
}
