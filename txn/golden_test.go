package txn

import (
	"slices"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/reference"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/local"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store/storetest"
)

func openGolden(t *testing.T, name string) (*Log, error) {
	t.Helper()
	s, err := local.New(reference.Golden(t, name))
	must(t, err)
	l, err := Open(t.Context(), s)
	if err != nil {
		return nil, err
	}
	return l, l.Snapshot().Supported()
}

func TestTablesOfOtherWriters(t *testing.T) {
	// The versions and counts are those that delta-rs gives.
	for dir, want := range map[string]struct{ version, files int }{
		"delta-tables/basic-with-inserts-deletes-checkpoint":          {13, 7},
		"delta-tables/data-reader-array-complex-objects":              {0, 2},
		"delta-tables/data-reader-map":                                {0, 2},
		"delta-tables/data-reader-nested-struct":                      {0, 2},
		"delta-tables/data-skipping-basic-stats-all-types-checkpoint": {0, 1},
		"delta-tables/decimal-various-scale-precision":                {0, 1},
		"delta-tables/multi-part-checkpoint":                          {1, 10},
		"delta-tables/only-checkpoint-files":                          {2, 7},
		"delta-tables/parquet-all-types":                              {0, 1},
		"delta-tables/v2-checkpoint-parquet":                          {2, 4},
		"reference/tables/checkpoint_optimize":                        {12, 11},
		"reference/tables/converted":                                  {3, 3},
		"reference/tables/converted_appended":                         {2, 8},
		"reference/tables/histogram":                                  {1, 14},
		"reference/tables/linear_hash":                                {3, 21},
		"reference/tables/quantiles":                                  {1, 12},
		"reference/tables/release_0_7_1":                              {1, 13},
		"reference/tables/staging":                                    {3, 16},
	} {
		t.Run(dir, func(t *testing.T) {
			l, err := openGolden(t, dir)
			must(t, err)
			if got := l.Snapshot(); got.Version != int64(want.version) || len(got.files) != want.files {
				t.Errorf("got version %d with %d files, want %+v", got.Version, len(got.files), want)
			}
			for path, add := range l.Changes() {
				if add != nil {
					must(t, l.store.ReadAt(t.Context(), path, make([]byte, 1), add.Size-1))
				}
			}
			copied := storetest.NewMemory()
			must(t, l.checkpointIn(copied).Write(t.Context()))
			if !slices.Equal(state(t, open(t, copied)), state(t, l)) {
				t.Error("our checkpoint of it differs")
			}
		})
	}
}

func TestOnlyTheExpectedTablesAreRefused(t *testing.T) {
	for _, name := range reference.GoldenTables(t) {
		t.Run(name, func(t *testing.T) {
			_, err := openGolden(t, name)
			reference.IsRefused(t, name, err)
		})
	}
}
