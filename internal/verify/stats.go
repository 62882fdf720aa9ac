package verify

import (
	"encoding/json"
	"fmt"
	"iter"
	"strconv"

	"github.com/qbeast-ingest/qbeast-ingest/internal/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/schema"
)

// statsJudge holds a file's Delta statistics against its rows. Any statistic may be absent, and a bound need not be tight.
type statsJudge struct {
	statedRows *int64
	rows       int64
	nulls      []nullCount
	bounds     []bound
	unreadable []string
}

type nullCount struct {
	node          *schema.Node
	stated, found int64
}

type bound struct {
	node   *schema.Node
	side   side
	stated json.RawMessage
	order  order
	beyond int64
}

func newStatsJudge(s *schema.Schema, text string) *statsJudge {
	j := &statsJudge{}
	var stats struct {
		NumRecords                      *int64
		MinValues, MaxValues, NullCount json.RawMessage
	}
	if err := json.Unmarshal([]byte(text), &stats); err != nil && text != "" {
		j.unreadable = append(j.unreadable, "its statistics cannot be read: "+err.Error())
		return j
	}
	j.statedRows = stats.NumRecords
	for node, stated := range statedColumns(s.Root, stats.NullCount) {
		if count, err := strconv.ParseInt(string(stated), 10, 64); err == nil {
			j.nulls = append(j.nulls, nullCount{node: node, stated: count})
		} else if !node.Type.IsRepeated() { // Some writers count the nulls inside a collection, in an object.
			j.unreadable = append(j.unreadable, fmt.Sprintf("column %q: the null count %s is not a number", node.Path(), stated))
		}
	}
	j.addBounds(s, minimum, stats.MinValues)
	j.addBounds(s, maximum, stats.MaxValues)
	return j
}

func (j *statsJudge) addBounds(s *schema.Schema, side side, values json.RawMessage) {
	for node, stated := range statedColumns(s.Root, values) {
		if order, ok := parseBound(node.Type, side, stated); !ok {
			j.unreadable = append(j.unreadable, fmt.Sprintf("column %q: the %s %s is not of type %s", node.Path(), side, stated, node.Type))
		} else if order != nil {
			j.bounds = append(j.bounds, bound{node: node, side: side, stated: stated, order: order})
		}
	}
}

// statedColumns yields the values in an object that is nested like the struct parent.
func statedColumns(parent *schema.Node, object json.RawMessage) iter.Seq2[*schema.Node, json.RawMessage] {
	return func(yield func(*schema.Node, json.RawMessage) bool) {
		var values map[string]json.RawMessage
		_ = json.Unmarshal(object, &values) // What is not an object says nothing of the fields.
		for _, child := range parent.Children {
			value := values[child.Name]
			if child.Type.Kind == schema.Struct {
				for node, value := range statedColumns(child, value) {
					if !yield(node, value) {
						return
					}
				}
			} else if value != nil && string(value) != "null" && !yield(child, value) {
				return
			}
		}
	}
}

func (j *statsJudge) Add(batch *column.Batch) {
	rows := batch.Rows()
	j.rows += int64(rows)
	for i := range j.nulls {
		n := &j.nulls[i]
		c := batch.Columns[n.node.FirstLeaf]
		for row := range rows {
			if first, _ := c.Entries(row); c.Def[first] < n.node.Def {
				n.found++
			}
		}
	}
	for i := range j.bounds {
		b := &j.bounds[i]
		c := batch.Columns[b.node.FirstLeaf]
		for row := range rows {
			if !c.IsNull(row) && b.order(c, row) == int(b.side) {
				b.beyond++
			}
		}
	}
}

func (j *statsJudge) Faults() []string {
	faults := j.unreadable
	if j.statedRows != nil && *j.statedRows != j.rows {
		faults = append(faults, fmt.Sprintf("its statistics count %d rows, and it has %d", *j.statedRows, j.rows))
	}
	for _, n := range j.nulls {
		if n.stated != n.found {
			faults = append(faults, fmt.Sprintf("column %q: the statistics count %d nulls, and it has %d", n.node.Path(), n.stated, n.found))
		}
	}
	for _, b := range j.bounds {
		if b.beyond > 0 {
			faults = append(faults, fmt.Sprintf("column %q: the %s %s excludes %d of its values, so filters would miss them", b.node.Path(), b.side, b.stated, b.beyond))
		}
	}
	return faults
}
