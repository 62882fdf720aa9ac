package keyed

import (
	"cmp"
	"errors"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
)

// Rule decides between a change and the row that its key has.
type Rule struct {
	// KeepsFirst lets no change take the place of a row.
	KeepsFirst bool
	// Late is set for changes that newer ones may have overtaken, as dead letters are.
	Late *Late
}

// Late is what is known of changes that come out of turn.
type Late struct {
	// Origins has that of each record.
	Origins []Origin
	// Columns of the table, if it has any such, tell where a row came from, and OriginOf reads that from them.
	Columns  []string
	OriginOf func(rows *column.Batch, row int) Origin
	// AssumesNewest lets a change win where nothing says that it must not.
	AssumesNewest bool
}

// Origin is a record's place in Kafka. One without a topic is unknown.
type Origin struct {
	Topic     string
	Partition int32
	Offset    int64
}

// Why a late change is left undecided.
var (
	errMayBeDeleted = errors.New("its key has no row, which a later delete may have taken; add --assume-newest to insert it all the same")
	errMayBeStale   = errors.New("its key has a row that may be newer, and neither key.order_by nor the columns kafka_partition and kafka_offset can tell; add --assume-newest to apply it all the same")
	errLateTruncate = errors.New("it is a truncate, which would now take newer rows too")
)

// Held is the row that a key has. The zero value is none.
type Held struct {
	Exists bool
	Order  int64
	// Origin matters only to late changes, and may be nil.
	Origin *Origin
}

// Plan is changes, grouped by key.
type Plan struct {
	*Changes
	Rule
	// IDs are the keys that are changed, in ascending order.
	IDs []ID
	// Truncates means that no row of the table stays. The changes before that have no effect.
	Truncates bool
	// The changes of IDs[k] are sorted[starts[k]:starts[k+1]], as places in the list.
	sorted, starts []uint32
}

// Plan groups the changes.
func (c *Changes) Plan(rule Rule) *Plan {
	p, first := &Plan{Changes: c, Rule: rule}, 0
	for i := range c.List {
		if c.List[i].Op == Truncate && rule.Late == nil {
			p.Truncates, first = true, i+1
		}
	}
	list := c.List[first:]
	p.sorted = slices.DeleteFunc(Sorted(len(list), func(i uint32) ID { return list[i].ID }), func(i uint32) bool { return list[i].Op == Truncate })
	p.IDs, p.starts = make([]ID, 0, len(list)), make([]uint32, 0, len(list)+1)
	for at, i := range p.sorted {
		if at == 0 || list[i].ID != p.IDs[len(p.IDs)-1] {
			p.IDs, p.starts = append(p.IDs, list[i].ID), append(p.starts, uint32(at))
		}
		p.sorted[at] += uint32(first)
	}
	p.starts = append(p.starts, uint32(len(p.sorted)))
	for k := 0; rule.Late != nil && k < len(p.IDs); k++ {
		offset := func(i uint32) int64 { return rule.Late.Origins[c.List[i].Record].Offset }
		slices.SortStableFunc(p.changesOf(k), func(a, b uint32) int { return cmp.Compare(offset(a), offset(b)) })
	}
	return p
}

func (p *Plan) changesOf(key int) []uint32 { return p.sorted[p.starts[key]:p.starts[key+1]] }

// Counts say what became of changes, each as if it had been committed alone.
type Counts struct {
	Inserted, Updated, Deleted int64
	// Ignored are duplicates, changes that are older than their key's row, and deletes of a key without one.
	Ignored int64
	// Unavailable counts the unchanged values that no previous row could supply.
	Unavailable int64
}

// Plus returns the sum of both.
func (c Counts) Plus(d Counts) Counts {
	return Counts{c.Inserted + d.Inserted, c.Updated + d.Updated, c.Deleted + d.Deleted, c.Ignored + d.Ignored, c.Unavailable + d.Unavailable}
}

// Outcome is what a plan comes to, given the rows that its keys have in a table.
type Outcome struct {
	Counts
	// Replaces says for each key whether its row in the table goes.
	Replaces []bool
	// Lands has the rows of the batch that do, in ascending order.
	Lands []uint32
	// Copies fill their unchanged cells.
	Copies []Copy
	// Undecided says, by record, why a late change can neither win nor lose.
	Undecided map[uint32]error
}

// Copy takes a cell's value from an earlier row of its key.
type Copy struct {
	Cell
	// From is a row of the batch, or if FromTable the number of the key.
	From      uint32
	FromTable bool
}

// Resolve applies each key's changes in turn to the row that held gives it. So the way in which a stream is cut into batches makes no difference.
func (p *Plan) Resolve(held []Held) Outcome {
	o := Outcome{Replaces: make([]bool, len(p.IDs)), Lands: make([]uint32, 0, len(p.IDs)), Undecided: map[uint32]error{}}
	for k := range p.IDs {
		// winner is nil while the key has its row in the table, or none.
		now, winner, copies := held[k], (*Change)(nil), []Copy(nil)
		for _, i := range p.changesOf(k) {
			c := &p.List[i]
			wins, doubt := p.judge(c, now)
			switch {
			case doubt != nil:
				o.Undecided[c.Record] = doubt
				continue
			case !wins:
				o.Ignored++
				continue
			case c.Op != Put:
				o.Deleted++
				now, winner, copies = Held{}, nil, nil
			case now.Exists:
				o.Updated++
				now, winner, copies = p.heldAfter(c), c, p.inherit(c, k, winner, copies)
			default:
				o.Inserted++
				o.Unavailable += int64(len(p.unchanged(c.Row)))
				now, winner = p.heldAfter(c), c
			}
			o.Replaces[k] = held[k].Exists
		}
		if winner != nil {
			o.Lands, o.Copies = append(o.Lands, winner.Row), append(o.Copies, copies...)
		}
	}
	slices.Sort(o.Lands)
	for i := 0; p.Late != nil && i < len(p.List); i++ {
		if p.List[i].Op == Truncate {
			o.Undecided[p.List[i].Record] = errLateTruncate
		}
	}
	return o
}

func (p *Plan) heldAfter(c *Change) Held {
	held := Held{Exists: true, Order: c.Order}
	if p.Late != nil {
		held.Origin = &p.Late.Origins[c.Record]
	}
	return held
}

func (p *Plan) judge(c *Change, held Held) (wins bool, doubt error) {
	switch {
	case !held.Exists && c.Op == Put && p.Late != nil && !p.KeepsFirst && !p.Late.AssumesNewest:
		return false, errMayBeDeleted
	case !held.Exists:
		return c.Op == Put, nil
	case p.KeepsFirst:
		return false, nil
	case c.Op != Tombstone && p.Key.OrderBy != "" && c.Order != held.Order:
		return c.Order > held.Order, nil
	case p.Late == nil:
		return true, nil
	}
	switch own, theirs := p.Late.Origins[c.Record], held.Origin; {
	case theirs != nil && own.Topic != "" && own.Topic == theirs.Topic && own.Partition == theirs.Partition:
		return own.Offset >= theirs.Offset, nil
	case p.Late.AssumesNewest:
		return true, nil
	default:
		return false, errMayBeStale
	}
}

func (p *Plan) unchanged(row uint32) []Cell {
	first, _ := slices.BinarySearchFunc(p.Unchanged, row, func(c Cell, row uint32) int { return cmp.Compare(c.Row, row) })
	end := first
	for end < len(p.Unchanged) && p.Unchanged[end].Row == row {
		end++
	}
	return p.Unchanged[first:end]
}

// inherit returns the copies for c's row. It follows previous, which has its own, or else the key's row in the table.
func (p *Plan) inherit(c *Change, key int, previous *Change, theirs []Copy) (copies []Copy) {
	for _, cell := range p.unchanged(c.Row) {
		from := Copy{From: uint32(key), FromTable: true}
		if i := slices.IndexFunc(theirs, func(other Copy) bool { return other.Column == cell.Column }); i >= 0 {
			from = theirs[i]
		} else if previous != nil {
			from = Copy{From: previous.Row}
		}
		from.Cell = cell
		copies = append(copies, from)
	}
	return copies
}
