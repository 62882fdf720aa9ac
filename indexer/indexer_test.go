package indexer_test

import (
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/indexer"
	"github.com/qbeast-ingest/qbeast-ingest/transform"
)

func longs(columns ...[]int64) (points indexer.Points) {
	for _, values := range columns {
		points.Columns = append(points.Columns, transform.Values{Type: transform.Long, Ints: values})
	}
	return points
}

func settingsXY() indexer.Settings {
	return indexer.Settings{
		Transformers: []transform.Transformer{{Column: "x", Type: transform.Long}, {Column: "y", Type: transform.Long}},
		CubeSize:     10,
	}
}

func revise(t *testing.T, current *indexer.Revision, points indexer.Points) *indexer.Revision {
	t.Helper()
	next, err := settingsXY().Revise(current, points)
	if err != nil {
		t.Fatal(err)
	}
	return next
}

func wantError(t *testing.T, err error, reason string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("got the error %v, want %q", err, reason)
	}
}

func TestARevisionLastsUntilThePointsOutgrowIt(t *testing.T) {
	first := revise(t, nil, longs([]int64{1, 9}, []int64{1, 9}))
	same := revise(t, first, longs([]int64{5}, []int64{5}))
	next := revise(t, first, longs([]int64{5}, []int64{90}))
	if first.ID != 1 || same != first || next.ID != 2 {
		t.Errorf("got the revisions %+v, %+v and %+v", first, same, next)
	}
}

func TestNoPointsMakeNoFiles(t *testing.T) {
	none := longs(nil, nil)
	ix := indexer.Indexer{Revision: revise(t, nil, none)}
	if files, err := ix.Index(none); files != nil || err != nil {
		t.Errorf("got %v and %v", files, err)
	}
}

func TestGivenWeightsReplaceTheHash(t *testing.T) {
	points := longs([]int64{1, 9}, []int64{1, 9})
	points.Weights = []indexer.Weight{7, -3}
	ix := indexer.Indexer{Revision: revise(t, nil, points)}
	if files, err := ix.Index(points); err != nil || len(files) != 1 || files[0].Blocks[0].MinWeight != -3 {
		t.Errorf("got %v and %v", files, err)
	}
}

func TestPointsThatDoNotFitTheIndexAreRefused(t *testing.T) {
	one := []int64{1}
	ix := indexer.Indexer{Revision: revise(t, nil, longs(one, one))}
	for reason, points := range map[string]indexer.Points{
		"the points have 1":           longs(one),
		`"y" has 2 values`:            longs(one, []int64{1, 2}),
		"2 weights for 1 points":      {Columns: longs(one, one).Columns, Weights: []indexer.Weight{1, 2}},
		`values are of type "double"`: {Columns: append(longs(one).Columns, transform.Values{Type: transform.Double, Floats: []float64{1}})},
		"belong in Ints":              {Columns: append(longs(one).Columns, transform.Values{Type: transform.Long, Floats: []float64{1}})},
	} {
		_, err := settingsXY().Revise(nil, points)
		wantError(t, err, reason)
		_, err = ix.Index(points)
		wantError(t, err, reason)
		_, err = ix.Plan(points, 1, 10)
		wantError(t, err, reason)
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	points := longs([]int64{1}, []int64{1})
	for reason, change := range map[string]func(*indexer.Settings){
		"a cube size of 0":               func(s *indexer.Settings) { s.CubeSize = 0 },
		"cannot be indexed by histogram": func(s *indexer.Settings) { s.Transformers[0].Kind = transform.Histogram },
		"minimum is above the maximum":   func(s *indexer.Settings) { s.Hints = []transform.Hint{{Min: new(2.0), Max: new(1.0)}} },
	} {
		settings := settingsXY()
		change(&settings)
		_, err := settings.Revise(nil, points)
		wantError(t, err, reason)
	}
	_, err := new(indexer.Indexer).Index(points)
	wantError(t, err, "has no revision")
}
