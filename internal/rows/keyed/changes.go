package keyed

// Op is what a record does to a key.
type Op uint8

const (
	// Put makes a row the key's own.
	Put Op = iota
	// Delete takes the key's row away, unless that has a higher order. Its own row does not land.
	Delete
	// Tombstone takes the key's row away whatever its order. It has no row.
	Tombstone
	// Truncate takes all rows away. It has no key and no row.
	Truncate
)

// Change is one thing that a record asks of a table.
type Change struct {
	ID    ID
	Order int64
	// Row is the place in the batch of the row of a Put or a Delete.
	Row uint32
	// Record is the place of its record among those of the batch that are not misfits.
	Record uint32
	Op     Op
}

// ChangeBytes is the memory that a change takes, up to the end of its commit.
const ChangeBytes = 112

// Changes go with a batch of rows, each of which belongs to one of them.
type Changes struct {
	Key Key
	// List is in the order of the records.
	List []Change
	// Unchanged are values that their records did not carry, in the order of the rows.
	// Each is taken from the key's previous row, and stays as it is if there is none.
	Unchanged []Cell
}

// Footprint is the memory that the changes take. c may be nil.
func (c *Changes) Footprint() int64 {
	if c == nil {
		return 0
	}
	return ChangeBytes * int64(len(c.List)+len(c.Unchanged))
}

// Append adds the changes of a batch that comes after so many rows and records.
func (c *Changes) Append(later *Changes, rows, records uint32) {
	for _, change := range later.List {
		if change.Record += records; change.Op == Put || change.Op == Delete {
			change.Row += rows
		}
		c.List = append(c.List, change)
	}
	for _, cell := range later.Unchanged {
		c.Unchanged = append(c.Unchanged, Cell{cell.Row + rows, cell.Column})
	}
}

// Cell is a top-level column of one row.
type Cell struct {
	Row    uint32
	Column string
}
