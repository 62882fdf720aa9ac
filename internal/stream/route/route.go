// Package route sends each row to the table that one of its columns names, exactly once in each table.
//
// A route has a Delta table of its own, which holds no rows. It has the schema, the rules, the dead letters,
// the list of tables, and the offsets up to which every table is complete. A flush takes up to three steps:
//
//  1. If it brings new columns, new tables or misfits, it commits those to the route's own table.
//  2. It commits each table's rows to that table, with the offsets that they reach.
//  3. It commits its offsets to the route's own table.
//
// After a crash the records are read again from there, and each table leaves out the rows up to its own offsets.
// So an idle table needs no commit, and a new one misses nothing. Step 1 makes the second reading judge each record as the first did.
package route

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/offsets"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

const (
	// tablePrefix starts the txn by which the route's own table lists another.
	tablePrefix = "qbeast-ingest/route/table:"
	// parallelTables is how many tables are opened or committed to at a time. That is mostly waiting for the store.
	parallelTables = 16
)

// Route is the tables of one template. It is safe for concurrent use.
type Route struct {
	// Own is the route's own table, and Column names the others.
	Own    *table.Table
	Column string
	// Open opens the table at a location. It need not exist.
	Open func(ctx context.Context, location string) (*table.Table, error)
	// OnOpen, if set, hears of each table once.
	OnOpen func(*table.Table)

	mu     sync.Mutex
	tables map[string]*table.Table
}

// Tables returns those that are open, in the order of their names.
func (r *Route) Tables() (tables []*table.Table) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(r.tables)) {
		tables = append(tables, r.tables[name])
	}
	return tables
}

// listed returns the names of the tables that the route has sent rows to.
func (r *Route) listed() (names []string) {
	for appID := range r.Own.Snapshot().Apps {
		if name, ok := strings.CutPrefix(appID, tablePrefix); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Sync opens the tables that other replicas have added, and finishes a replay that was cut off.
func (r *Route) Sync(ctx context.Context) error {
	if err := r.OpenListed(ctx); err != nil {
		return err
	}
	return r.deliverParcel(ctx)
}

// OpenListed opens the tables that the route's own table was last seen to list.
func (r *Route) OpenListed(ctx context.Context) error {
	unopened := slices.DeleteFunc(r.listed(), func(name string) bool { return r.opened(name) != nil })
	return r.forEach(ctx, unopened, func(context.Context, string, *table.Table) error { return nil })
}

// NameOf returns the value that names one of the route's tables.
func (r *Route) NameOf(t *table.Table) string {
	own := r.Own.Location()
	i := strings.LastIndex(own, ownName)
	return strings.TrimSuffix(strings.TrimPrefix(t.Location(), own[:i]), own[i+len(ownName):])
}

func (r *Route) opened(name string) *table.Table {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tables[name]
}

func (r *Route) location(name string) string {
	own := r.Own.Location()
	i := strings.LastIndex(own, ownName)
	return own[:i] + name + own[i+len(ownName):]
}

// table opens a table, unless it is open already. One that accept refuses stays closed.
func (r *Route) table(ctx context.Context, name string, accept func(*table.Snapshot) error) (*table.Table, error) {
	if t := r.opened(name); t != nil {
		return t, nil
	}
	t, err := r.Open(ctx, r.location(name))
	if err == nil && accept != nil {
		err = accept(t.Snapshot())
	}
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tables == nil {
		r.tables = map[string]*table.Table{}
	}
	if r.tables[name] == nil {
		r.tables[name] = t
		if r.OnOpen != nil {
			r.OnOpen(t)
		}
	}
	return r.tables[name], nil
}

func (r *Route) forEach(ctx context.Context, names []string, do func(context.Context, string, *table.Table) error) error {
	var group errgroup.Group // One table's failure must not leave the others' commits undecided.
	group.SetLimit(parallelTables)
	errs := make([]error, len(names))
	for i, name := range names {
		group.Go(func() error {
			time.Sleep(time.Duration(i)) // No two start in one instant, so that a seeded run draws their random numbers in one order.
			t, err := r.table(ctx, name, nil)
			if err == nil {
				err = do(ctx, name, t)
			}
			errs[i] = err
			return nil
		})
	}
	return cmp.Or(group.Wait(), cmp.Or(errs...))
}

// checkVacant refuses somebody else's table, which a record must not be able to choose.
// One that was given offsets of the topics by a reset, and that no pipeline feeds, has been handed over.
func checkVacant(s *table.Snapshot, app offsets.App, topics []string) error {
	hasOffsets := slices.ContainsFunc(offsets.Topics(s.Apps, app), func(topic string) bool { return slices.Contains(topics, topic) })
	switch {
	case s.Property(table.RulesProperty) != "":
		return errors.New("another pipeline or a load has made its rows; give the route another location")
	case s.Totals().Files == 0 && offsets.Entries(s.Apps) == nil, hasOffsets && offsets.Resets(s.Apps) > 0:
		return nil
	default:
		return errors.New("it has rows from elsewhere; to let this route add to it, give it offsets with 'qbeast-ingest offsets reset'")
	}
}

// Checker returns a [buffer.Options.CheckRoute] that admits up to limit tables. It opens each new one.
func (r *Route) Checker(ctx context.Context, limit int, app offsets.App, topics []string) buffer.RouteCheck {
	isOurs := func(s *table.Snapshot) error {
		if s.Property(table.MemberProperty) == r.Own.Location() { // Another replica has just added it.
			return nil
		}
		return checkVacant(s, app, topics)
	}
	verdicts := map[string]error{}
	admit := func(name []byte) error {
		listed := r.listed()
		if _, isListed := slices.BinarySearch(listed, string(name)); isListed {
			verdicts[string(name)] = nil
			return nil
		}
		if max(len(listed), len(r.Tables())) >= limit && r.opened(string(name)) == nil {
			return misfit(r.Column, fmt.Sprintf("it names a new table, past the limit of %d; raise limits.tables to take it", limit), name)
		}
		_, err := r.table(ctx, string(name), isOurs)
		if err != nil {
			r.Own.Logger().Warn("a table of the route cannot be used, so its records do not fit", "table", r.location(string(name)), "error", err)
			err = misfit(r.Column, "it names a table that cannot be used; the log says why", name)
		}
		verdicts[string(name)] = err
		return err
	}
	return func(rows *column.Batch, first int) (int, error) {
		names, err := namesIn(rows, r.Column)
		if err != nil {
			return first, err
		}
		for row := first; row < rows.Rows(); row++ {
			name := names.at(row)
			err, isJudged := verdicts[string(name)]
			if !isJudged {
				err = checkName(r.Column, name)
			}
			if !isJudged && err == nil {
				err = admit(name)
			}
			if err != nil {
				return row, err
			}
		}
		return rows.Rows(), nil
	}
}

// split returns the numbers of each table's rows.
func (r *Route) split(rows *column.Batch) map[string][]uint32 {
	byName := map[string]*[]uint32{}
	names, _ := namesIn(rows, r.Column) // Rows have passed the check, so this fails only if there are none.
	for row := range rows.Rows() {
		name := names.at(row)
		numbers := byName[string(name)]
		if numbers == nil {
			numbers = new([]uint32)
			byName[string(name)] = numbers
		}
		*numbers = append(*numbers, uint32(row))
	}
	split := make(map[string][]uint32, len(byName))
	for name, numbers := range byName {
		split[name] = *numbers
	}
	return split
}

// listing is the [change.Advancer] that adds tables to the route's list.
type listing []string

func (l listing) Advances(stored txn.AppVersions) (advances []txn.Advance, _ error) {
	for _, name := range l {
		if stored.Of(tablePrefix+name) == txn.None {
			advances = append(advances, txn.Advance{AppID: tablePrefix + name, From: txn.None, To: 1})
		}
	}
	return advances, nil
}

// explain gives a table whose columns have parted from the route's an error that reading the records again would not mend.
func (r *Route) explain(t *table.Table, err error) error {
	if errors.Is(err, table.ErrSchemaChanged) {
		return fmt.Errorf("%s does not have the same columns as the route's own table, %s (%s); alter both alike, and start again", t.Location(), r.Own.Location(), err.Error())
	}
	return err
}
