package verify

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/stats"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// statsJudge holds a file's Delta statistics against its rows. Any statistic may be absent, and a bound need not be tight.
type statsJudge struct {
	statedRows    *int64
	rows, deleted int64
	nulls         []nullCount
	bounds        []bound
	unreadable    []string
}

type nullCount struct {
	node          *schema.Node
	stated, found int64
}

type bound struct {
	node   *schema.Node
	side   stats.Side
	stated json.RawMessage
	limit  scalar.Key
	beyond int64
}

func newStatsJudge(s *schema.Schema, f *table.File) *statsJudge {
	j := &statsJudge{deleted: f.Deleted()}
	delta, err := stats.Parse(f.Stats())
	if err != nil {
		j.unreadable = append(j.unreadable, "its statistics cannot be read: "+err.Error())
		return j
	}
	j.statedRows = delta.NumRecords
	for node, stated := range stats.Stated(s.Root, delta.NullCount) {
		if count, err := strconv.ParseInt(string(stated), 10, 64); err == nil {
			j.nulls = append(j.nulls, nullCount{node: node, stated: count})
		} else if !node.Type.IsRepeated() { // Some writers count the nulls inside a collection, in an object.
			j.unreadable = append(j.unreadable, fmt.Sprintf("column %q: the null count %s is not a number", node.Path(), stated))
		}
	}
	j.addBounds(s, stats.Minimum, delta.MinValues)
	j.addBounds(s, stats.Maximum, delta.MaxValues)
	return j
}

func (j *statsJudge) addBounds(s *schema.Schema, side stats.Side, values json.RawMessage) {
	for node, stated := range stats.Stated(s.Root, values) {
		if !stats.IsBounded(node.Type) {
			continue
		}
		// A string's maximum is taken as it stands: a bare prefix hides rows from delta-rs.
		if limit, ok := stats.ParseBound(node.Type, side, stated); !ok {
			j.unreadable = append(j.unreadable, fmt.Sprintf("column %q: the %s %s is not of type %s", node.Path(), side, stated, node.Type))
		} else {
			j.bounds = append(j.bounds, bound{node: node, side: side, stated: stated, limit: limit})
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
			if !c.IsNull(row) && scalar.At(c, row).Compare(b.limit) == int(b.side) {
				b.beyond++
			}
		}
	}
}

func (j *statsJudge) Faults() []string {
	faults := j.unreadable
	if j.statedRows != nil && *j.statedRows != j.rows+j.deleted {
		faults = append(faults, fmt.Sprintf("its statistics count %d rows, and it has %d", *j.statedRows, j.rows+j.deleted))
	}
	for _, n := range j.nulls {
		if n.stated < n.found || n.stated > n.found+j.deleted { // The count may be from before rows were deleted.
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
