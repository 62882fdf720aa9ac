package table_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/convert"
	"github.com/qbeast-ingest/qbeast-ingest/internal/read/query"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/filter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/columnmapping"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletion"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/deletionvector"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/vacuum"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// hiding deletes rows as Spark does, with deletion vectors.
type hiding struct {
	where   string
	removes []*table.File
}

func (h *hiding) Write(ctx context.Context, d *table.Draft) error {
	where, err := filter.Compile(h.where, d.Base.Schema)
	if err != nil {
		return err
	}
	vectors := deletionvector.NewFile()
	for _, f := range d.Base.Files() {
		rows, stored := roaring64.New(), 0
		for batch, err := range d.Table.ReadAs(ctx, f.WithDeleted(), d.Base.Schema) {
			if err != nil {
				return err
			}
			matched, _ := where.Match(batch, nil)
			for _, goes := range matched {
				if goes {
					rows.AddInt(stored)
				}
				stored++
			}
		}
		if old, err := d.Table.DeletedRows(ctx, f); err != nil {
			return err
		} else if old != nil {
			rows.Or(old)
		}
		if int64(rows.GetCardinality()) > f.Deleted() {
			d.Add(f.WithVector(vectors.Add(rows), int64(stored)))
			h.removes = append(h.removes, f)
		}
	}
	return errors.Join(d.Put(ctx, vectors.Name(), vectors.Bytes()), d.ToStaging(d.Base.Schema))
}

func (h *hiding) Rebase(d *table.Draft, now *table.Snapshot) (table.Effect, error) {
	effect, err := d.Extend(now)
	if err == nil {
		effect.Operation, effect.Removes, effect.Properties["delta.enableDeletionVectors"] = "DELETE", h.removes, "true"
	}
	return effect, err
}

func (f fixture) hide(where string) {
	f.t.Helper()
	_, err := f.Commit(f.t.Context(), &hiding{where: where})
	must(f.t, err)
}

// count returns the report of a query for the rows that meet a condition.
func (f fixture) count(condition string) query.Report {
	f.t.Helper()
	where := filter.All
	if condition != "" {
		var err error
		where, err = filter.Compile(condition, f.Schema())
		must(f.t, err)
	}
	plan, err := query.New(f.Table, where, query.Whole)
	must(f.t, err)
	report, err := plan.Count(f.t.Context())
	must(f.t, err)
	return report
}

// sold returns the records numbered from first up to end that keep accepts. It may be nil.
func sold(first, end int, keep func(id int) bool) (records []string) {
	for id := first; id < end; id++ {
		if keep == nil || keep(id) {
			records = append(records, fmt.Sprintf(`{"id":%d,"shop":%d,"price":%d,"to":{"city":"c%d"}}`, id, id%3, id*7%100, id%5))
		}
	}
	return records
}

const soldFields = "id:long,shop:long,price:long,to:struct<city:string>"

// takenOver returns an empty table that another writer has made with a mode of column mapping, and any partition columns.
func takenOver(t *testing.T, mode string, partitionColumns ...string) fixture {
	t.Helper()
	s, properties := rowtest.Schema(t, soldFields), map[string]string{"delta.columnMapping.mode": mode, "columnsToIndex": "id,price"}
	s, _ = columnmapping.Of(properties, s).Assign(s)
	text, err := json.Marshal(s)
	must(t, err)
	objects := storetest.NewMemory()
	plain(t, objects, 0, txn.Action{Protocol: &txn.Protocol{MinReaderVersion: 2, MinWriterVersion: 5}},
		txn.Action{Metadata: &txn.Metadata{ID: "theirs", SchemaString: string(text), PartitionColumns: partitionColumns, Configuration: properties}})
	return open(t, objects, table.Options{Index: qbeast.Settings{CubeSize: 40}, BatchSize: 8 << 10})
}

func TestNoOperationBringsADeletedRowBack(t *testing.T) {
	for _, mode := range []string{"none", "name", "id"} {
		for _, partitionColumns := range [][]string{nil, {"shop"}} {
			t.Run(fmt.Sprint(mode, partitionColumns), func(t *testing.T) {
				f, gone := takenOver(t, mode, partitionColumns...), map[int]bool{}
				f.index(sold(0, 200, nil)...)
				f.stage(sold(200, 300, nil)...)
				for i, operation := range []func() error{
					func() error { return nil },
					func() error { f.optimize(f.Snapshot().StagedFiles()); return nil },
					func() error { f.optimize(f.files()); return nil },
					func() error {
						gone[299] = true
						_, err := deletion.Deletion{Where: matching("id = 299")}.Run(t.Context(), f.Table)
						return err
					},
					func() error {
						_, err := f.reindex(t.Context(), qbeast.Settings{CubeSize: 60})
						return err
					},
					func() error {
						_, err := f.run(t.Context(), alter.Job{Changes: []alter.Change{{Column: "shop", Type: &schema.Type{Kind: schema.Short}}}})
						return err
					},
				} {
					f.hide(fmt.Sprintf("id IN (%d, %d, %d)", i, 100+i, 290+i))
					gone[i], gone[100+i], gone[290+i] = true, true, true
					must(t, operation())
					want := sold(0, 300, func(id int) bool { return !gone[id] })
					f.wantRows(want...)
					if all, some := f.count("").Matched, f.count("id >= 0").Matched; int(all) != len(want) || all != some {
						t.Errorf("after operation %d, queries count %d and %d rows, want %d", i, all, some, len(want))
					}
				}
				if slices.ContainsFunc(f.files(), func(file *table.File) bool { return file.DeletionVector != nil }) {
					t.Error("a rewritten file has a deletion vector")
				}
			})
		}
	}
}

func TestARewriteLosesToRowsDeletedMeanwhile(t *testing.T) {
	f := takenOver(t, "none")
	f.stage(sold(0, 10, nil)...)
	other := open(t, f.Store(), table.Options{})
	_, err := f.Commit(t.Context(), change.Rewrite{Files: f.files(), OnRead: func(*table.File) { other.hide("id = 3") }})
	if !errors.Is(err, txn.ErrConflict) {
		t.Errorf("got %v", err)
	}
	f.wantRows(sold(0, 10, func(id int) bool { return id != 3 })...)
}

func TestVacuumKeepsAVectorAsLongAsTheLogNamesIt(t *testing.T) {
	f := takenOver(t, "none")
	f.stage(sold(0, 10, nil)...)
	f.hide("id = 1")
	f.hide("id = 2")
	for _, c := range []struct {
		retention string
		vectors   int
	}{{"1 day", 2}, {"0 seconds", 1}} {
		_, err := f.Commit(t.Context(), change.Amend{Properties: map[string]string{"delta.deletedFileRetentionDuration": c.retention}})
		must(t, err)
		_, err = vacuum.Vacuum{Table: f.Table}.Run(t.Context())
		must(t, err)
		if got := fmt.Sprint(f.objects()); strings.Count(got, "deletion_vector") != c.vectors {
			t.Errorf("with a retention of %s, got %q", c.retention, got)
		}
		f.wantRows(sold(0, 10, func(id int) bool { return id != 1 && id != 2 })...)
	}
}

func TestAPurgeErasesARowThatAVectorHides(t *testing.T) {
	f := takenOver(t, "name", "shop")
	f.stage(sold(0, 9, nil)...)
	f.hide("id IN (3, 4)")
	before := f.files()
	done, err := deletion.Deletion{Where: matching("id = 3 AND shop = 0"), Purges: true}.Run(t.Context(), f.Table)
	must(t, err)
	where, err := matching("id = 3 AND shop = 0")(f.Schema())
	must(t, err)
	purged, err := vacuum.Vacuum{Table: f.Table}.Purge(t.Context(), where)
	must(t, err)
	if done.Rows != 0 || done.Rewritten.Files != 1 || purged.Erased.Files != 1 {
		t.Errorf("got %+v and %+v", done, purged)
	}
	for _, file := range before {
		if _, err := f.Store().Get(t.Context(), txn.DecodePath(file.Path)); (err == nil) == strings.Contains(file.Path, "=0/") {
			t.Errorf("%s: got %v", file.Path, err)
		}
	}
	f.wantRows(sold(0, 9, func(id int) bool { return id != 3 && id != 4 })...)
}

func TestWithColumnMappingARenameAndADropTouchNoFile(t *testing.T) {
	for _, mode := range []string{"name", "id"} {
		f := takenOver(t, mode, "shop")
		f.index(sold(0, 90, nil)...)
		late, lateRows, before := open(t, f.Store(), table.Options{}), f.batch(sold(90, 91, nil)...), f.files()
		for _, changes := range [][]alter.Change{
			{{Column: "price", Name: "cost"}, {Column: "shop", Name: "store"}, {Column: "to"}},
			{{Column: "to", Type: &schema.Type{Kind: schema.String}}},
		} {
			_, err := f.run(t.Context(), alter.Job{Changes: changes})
			must(t, err)
		}
		if _, err := late.Commit(t.Context(), change.Append{Rows: lateRows}); !errors.Is(err, table.ErrSchemaChanged) {
			t.Errorf("rows of the old columns gave %v", err)
		}
		s := f.Snapshot()
		if !slices.Equal(f.files(), before) || s.PartitionColumns[0] != "store" || s.Index.Settings.Columns.String() != "id:linear,cost:linear" || s.Mapping.LastID != 6 {
			t.Errorf("got the partition columns %q, the index %s and %+v", s.PartitionColumns, s.Index.Settings.Columns, s.Mapping)
		}
		if report := f.count("cost = 7 AND store = 1 AND `to` IS NULL"); report.Matched != 1 || report.ByStatistics.Files == 0 {
			t.Errorf("got %+v", report)
		}
		want := generate(91, func(id int) string { return fmt.Sprintf(`{"id":%d,"store":%d,"cost":%d}`, id, id%3, id*7%100) })
		f.index(want[90])
		f.wantRows(want...)
	}
}

func TestRacingWritersGiveEachNewColumnItsOwnID(t *testing.T) {
	f := takenOver(t, "id")
	f.stage(`{"id":0}`)
	writers := []fixture{f, open(t, f.Store(), table.Options{}), open(t, f.Store(), table.Options{})}
	records := []string{`{"id":1,"a":1}`, `{"id":2,"b":2}`, `{"id":3,"a":3}`}
	for i, added := range []string{",a:long", ",b:long", ",a:long"} {
		_, err := writers[i].Commit(t.Context(), change.Append{Rows: rowtest.Batch(t, rowtest.Schema(t, soldFields+added), records[i])})
		must(t, err)
	}
	f.wantRows(append(records, `{"id":0}`)...)
	if s := writers[2].Snapshot(); s.Property("delta.columnMapping.maxColumnId") != "7" || s.Mapping.Mode != datafile.ByID {
		t.Errorf("got %v", s.Properties())
	}
}

func TestPhysicalNamesMeanNothingWithoutColumnMapping(t *testing.T) {
	options := indexedOn(t, "id", 0)
	options.Schema = takenOver(t, "name").Schema()
	f := open(t, storetest.NewMemory(), options)
	f.stage(sold(0, 3, nil)...)
	f.wantRows(sold(0, 3, nil)...)
	if stats := f.files()[0].Stats(); strings.Contains(stats, "col-") {
		t.Errorf("got %s", stats)
	}
}

func TestRowsMadeBeforeAConstraintAreHeldToIt(t *testing.T) {
	f := takenOver(t, "none")
	late := open(t, f.Store(), table.Options{})
	_, err := f.Commit(t.Context(), change.Amend{Properties: map[string]string{"delta.constraints.cheap": "price < 10"}})
	must(t, err)
	if _, err := late.Commit(t.Context(), change.Append{Rows: late.batch(sold(0, 3, nil)...)}); !errors.Is(err, table.ErrSchemaChanged) {
		t.Errorf("got %v", err)
	}
	late.stage(sold(0, 2, nil)...)
	f.wantRows(sold(0, 2, nil)...)
}

func TestConvertRefusesFilesThatCouldNotBeRead(t *testing.T) {
	for reason, add := range map[string]*txn.Add{
		"outside":             {Path: "s3://other/a.parquet"},
		"its deletion vector": {Path: "a.parquet", DeletionVector: &txn.DeletionVector{StorageType: "p", PathOrInlineDV: "s3://other/v.bin"}},
		"is not a long":       {Path: "a.parquet", PartitionValues: txn.StringMap{"shop": "x"}},
	} {
		objects := takenOver(t, "none", "shop").Store()
		plain(t, objects, 1, txn.Action{Add: add})
		_, err := convert.Run(t.Context(), open(t, objects, table.Options{}).Table)
		wantError(t, err, reason)
	}
}
