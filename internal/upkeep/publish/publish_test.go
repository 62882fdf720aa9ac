package publish_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/alter"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
	"github.com/qbeast-ingest/qbeast-ingest/internal/upkeep/vacuum"
)

var published = table.Options{ForIceberg: true}

func TestEachCommitBecomesASnapshotOfItsKind(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, kind string) {
		t.Helper()
		f := newFixture(t, kind, table.Options{ForIceberg: true, PartitionBy: []string{"shop"}})
		f.add(1, 2, 3)
		must(t, f.publisher().Publish(t.Context()))
		f.add(4, 5)
		f.index()
		f.add(6)
		f.delete("id = 6")
		f.delete("id = 3")
		must(t, f.publisher().Publish(t.Context()))
		f.expect("0 append, 1 append, 2 replace, 3 append, 5 delete, 8 overwrite") // A deletion also pauses and resumes rewrites.
	})
}

func TestDeletionVectorsBecomePositionDeletes(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, kind string) {
		t.Helper()
		f := newFixture(t, kind, published)
		p := f.publisher()
		for _, ids := range [][]int{{1, 2, 3, 4}, {2}, {4, 5}, {6}} {
			f.upsert(ids...)
			must(t, catchUp(t.Context(), p))
		}
		if summary := f.head().Current().Summary; summary["total-position-deletes"] != "2" || summary["total-delete-files"] != "1" {
			t.Errorf("got the summary %v", summary)
		}
		f.index()
		must(t, catchUp(t.Context(), p))
		f.expect("0 append, 1 overwrite, 2 overwrite, 3 append, 4 replace")
	})
}

func TestAFieldKeepsItsIDUntilItsTypeChanges(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, kind string) {
		t.Helper()
		f := newFixture(t, kind, published)
		p := f.publisher()
		expectColumns := func(want string) {
			t.Helper()
			must(t, catchUp(t.Context(), p))
			var got []string
			for _, field := range f.head().Schema().Fields {
				got = append(got, fmt.Sprint(field.ID, " ", field.Name))
			}
			if strings.Join(got, ", ") != want {
				t.Errorf("got the columns %q, want %s", got, want)
			}
		}
		f.add(1)
		expectColumns("1 id, 2 shop")
		f.commit(change.Append{Rows: rowtest.Batch(t, rowtest.Schema(t, "id:long,shop:string,price:long"), `{"id":2,"price":5}`)})
		expectColumns("1 id, 2 shop, 3 price")
		_, err := alter.Job{Changes: []alter.Change{{Column: "shop", Name: "store"}}}.Run(t.Context(), f.Table)
		must(t, err)
		expectColumns("1 id, 2 store, 3 price")
		_, err = alter.Job{Changes: []alter.Change{{Column: "price", Type: &schema.Type{Kind: schema.Double}}}}.Run(t.Context(), f.Table)
		must(t, err)
		expectColumns("1 id, 2 store, 4 price")
	})
}

func TestAnExistingTableIsPublishedAsItLies(t *testing.T) {
	f := newFixture(t, "path", table.Options{})
	f.add(1)
	f.add(2)
	before := f.names("", ".parquet")
	must(t, f.publisher().Publish(t.Context()))
	f.expect("1 append")
	const want = `[{"field-id":1,"names":["id"]},{"field-id":2,"names":["shop"]}]`
	if got := f.head().Properties["schema.name-mapping.default"]; got != want || !slices.Equal(f.names("", ".parquet"), before) {
		t.Errorf("got the name mapping %s, and the files %q after %q", got, f.names("", ".parquet"), before)
	}
}

func TestItCatchesUpAfterTheLogIsCleanedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, "path", published)
		f.add(0)
		running := f.publisher()
		must(t, running.Publish(t.Context()))
		first := f.names("", ".parquet")
		f.index()
		for id := range 12 {
			f.add(id)
		}
		time.Sleep(31 * 24 * time.Hour)
		_, err := vacuum.Vacuum{Table: f.Table}.Run(t.Context())
		must(t, err)
		if log := f.names("_delta_log", ".json"); strings.HasSuffix(log[0], "00.json") || !slices.Contains(f.names("", ".parquet"), first[0]) {
			t.Fatalf("the vacuum has left the log %q, and the files %q", log, f.names("", ".parquet"))
		}

		must(t, catchUp(t.Context(), running))
		if problems, err := f.publisher().Verify(t.Context(), 0); err != nil || len(problems) > 0 || running.Head().Current().Operation() != iceberg.Overwrite {
			t.Errorf("got %q and %v, with the snapshot %v", problems, err, running.Head().Current())
		}
		must(t, f.publisher().Tidy(t.Context(), 1))
		_, err = vacuum.Vacuum{Table: f.Table}.Run(t.Context())
		if must(t, err); slices.Contains(f.names("", ".parquet"), first[0]) {
			t.Error("a file has outlived its last snapshot")
		}
	})
}

func TestAPurgeReachesBothSides(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, kind string) {
		t.Helper()
		f := newFixture(t, kind, published)
		f.add(1, 2)
		must(t, f.publisher().Publish(t.Context()))
		holder, where := f.names("", ".parquet")[0], f.delete("id = 1")
		if _, err := (vacuum.Vacuum{Table: f.Table}).Purge(t.Context(), where); !errors.Is(err, vacuum.ErrPublished) {
			t.Errorf("a purge that cannot expire snapshots gave %v", err)
		}
		f.head()
		_, err := vacuum.Vacuum{Table: f.Table, Release: func(ctx context.Context) error { return f.publisher().Tidy(ctx, 1) }}.Purge(t.Context(), where)
		if must(t, err); slices.Contains(f.names("", ".parquet"), holder) {
			t.Error("the purged row is still stored")
		}
		f.expect("2 overwrite")
	})
}

func TestTheMetadataLevelsOff(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, kind string) {
		t.Helper()
		f := newFixture(t, kind, published)
		p := f.publisher()
		p.MaxSnapshots = 3
		for id := range 70 {
			f.add(id)
			must(t, catchUp(t.Context(), p))
		}
		must(t, p.Sweep(t.Context(), p.Head()))
		f.expect("67 append, 68 append, 69 append")
		metadata := slices.Concat(f.names(iceberg.Root, ".metadata.json"), f.names(p.Files.Folder, ".metadata.json"))
		slices.Sort(metadata)
		if avro, metadata := f.names(p.Files.Folder, ".avro"), slices.Compact(metadata); len(avro) > 25 || len(metadata) > 11 {
			t.Errorf("70 commits have left %d Avro files and %d metadata files", len(avro), len(metadata))
		}
	})
}

func TestVerifyFindsWhatPublishMends(t *testing.T) {
	f := newFixture(t, "path", published)
	expectProblem := func(want string) {
		t.Helper()
		if problems, err := f.publisher().Verify(t.Context(), 0); err != nil || len(problems) != 1 || !strings.Contains(problems[0], want) {
			t.Errorf("got %q and %v, want %q", problems, err, want)
		}
		must(t, f.publisher().Tidy(t.Context(), 100))
	}
	f.upsert(1, 2, 3)
	expectProblem("has not been published")
	f.upsert(2)
	expectProblem("is at Delta version 0, and the table at 1")
	must(t, f.Store().Delete(t.Context(), f.names(iceberg.Root, ".deletes.parquet")[0]))
	expectProblem("is missing")
	f.expect("1 overwrite")
}

func TestAPublisherThatLosesARaceAddsNothingTwice(t *testing.T) {
	inEachCatalog(t, func(t *testing.T, kind string) {
		t.Helper()
		f := newFixture(t, kind, published)
		for version := range 2 { // The first race is to create the table.
			f.add(version)
			hasLost := false
			loser := f.publisherOn(storetest.Faulty{Store: f.Store(), Hook: func(ctx context.Context, call storetest.Call) storetest.Outcome {
				if strings.HasSuffix(call.Name, "list.avro") && call.Op == storetest.Put && !hasLost {
					hasLost = true
					must(t, f.publisher().Publish(ctx))
				}
				return storetest.Outcome{}
			}})
			if must(t, loser.Publish(t.Context())); !hasLost || loser.Added > 0 {
				t.Errorf("the loser has added %d snapshots", loser.Added)
			}
		}
		f.expect("0 append, 1 append")
	})
}

func TestAnUpsertIntoManyFilesCostsFewRoundTrips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const files, roundTrip = 64, time.Second
		f := newFixture(t, "path", published)
		var ids []int
		for i := range files {
			f.upsert(3*i, 3*i+1, 3*i+2)
			ids = append(ids, 3*i)
		}
		p := f.publisherOn(storetest.Faulty{Store: f.Store(), Hook: func(context.Context, storetest.Call) storetest.Outcome {
			return storetest.Outcome{Delay: roundTrip}
		}})
		p.MaxSnapshots = 1
		for range 2 { // The second makes garbage of the first one's position deletes.
			f.upsert(ids...)
			start := time.Now()
			must(t, catchUp(t.Context(), p))
			must(t, p.Sweep(t.Context(), p.Head()))
			if trips := int(time.Since(start) / roundTrip); trips >= files {
				t.Errorf("a publication and a sweep took %d round trips", trips)
			}
			for i := range ids {
				ids[i]++
			}
		}
		f.expect("65 overwrite")
	})
}

func TestAFailedUploadLeavesNoSnapshotAndNoFiles(t *testing.T) {
	for _, suffix := range []string{"deletes.parquet", "manifest.avro", "list.avro"} {
		f := newFixture(t, "path", published)
		f.upsert(1, 2, 3)
		f.upsert(2)
		refused := errors.New("refused")
		p := f.publisherOn(storetest.Faulty{Store: f.Store(), Hook: func(_ context.Context, call storetest.Call) (o storetest.Outcome) {
			if call.Op == storetest.Put && strings.HasSuffix(call.Name, suffix) {
				o.Err = refused
			}
			return o
		}})
		if err, left := p.Publish(t.Context()), f.names(iceberg.Root, ""); !errors.Is(err, refused) || len(left) > 0 {
			t.Errorf("without its %s, a publication gave %v, and left %q", suffix, err, left)
		}
	}
}

func TestItStartsAfreshIfItsFolderIsDeleted(t *testing.T) {
	f := newFixture(t, "path", published)
	f.add(1)
	p := f.publisher()
	must(t, p.Publish(t.Context()))
	must(t, p.Files.Delete(t.Context(), f.names(iceberg.Root, "")))
	f.add(2)
	must(t, catchUp(t.Context(), p))
	f.expect("1 overwrite")
}
