package deadletter

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// Group is the letters that share a reason.
type Group struct {
	Reason string    `json:"reason"`
	Count  int64     `json:"count"`
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
	// The rest describe the latest letter.
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Detail    string `json:"detail"`
}

// Groups counts the letters in some of the table's files by reason, the commonest first.
func (t *Table) Groups(ctx context.Context, files []*table.File) ([]*Group, error) {
	groups := map[string]*Group{}
	for l, err := range t.read(ctx, withoutPayload, files) {
		if err != nil {
			return nil, err
		}
		g, at := groups[l.Reason], l.RejectedAt.UTC()
		if g == nil {
			g = &Group{Reason: l.Reason, First: at}
			groups[l.Reason] = g
		}
		g.Count++
		if at.Before(g.First) {
			g.First = at
		}
		if !at.Before(g.Last) {
			g.Last, g.Topic, g.Partition, g.Offset, g.Detail = at, l.Record.Topic, l.Record.Partition, l.Record.Offset, l.Detail
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b *Group) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Reason, b.Reason))
	}), nil
}
