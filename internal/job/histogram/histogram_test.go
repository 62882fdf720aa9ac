package histogram_test

import (
	"encoding/json"
	"iter"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/histogram"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

func TestManyValuesKeepTheEndsAndNeedANumberOfBins(t *testing.T) {
	rows := histogram.Rows{Schema: rowtest.Schema(t, "c:long")}
	rows.Read = func(s *schema.Schema) iter.Seq2[*column.Batch, error] {
		return func(yield func(*column.Batch, error) bool) {
			for start := int64(0); start < 150_000; start += 50_000 {
				batch := column.NewBatch(s)
				for i := range int64(50_000) {
					batch.Columns[0].AppendWord(start+i, 0)
				}
				if !yield(batch, nil) {
					return
				}
			}
		}
	}
	if _, err := histogram.Of(t.Context(), rows, qbeast.Column{Name: "c"}, 0); err == nil || !strings.Contains(err.Error(), "--bins") {
		t.Errorf("without a number of bins, got the error %v", err)
	}
	stats, err := histogram.Of(t.Context(), rows, qbeast.Column{Name: "c"}, 3)
	if err != nil {
		t.Fatal(err)
	}
	var edges []float64
	if err := json.Unmarshal(stats["c_quantiles"], &edges); err != nil {
		t.Fatal(err)
	}
	if len(edges) != 3 || edges[0] != 0 || edges[1] < 73_000 || edges[1] > 77_000 || edges[2] != 149_999 {
		t.Errorf("got %v", edges)
	}
}
