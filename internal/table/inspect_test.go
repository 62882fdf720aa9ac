package table_test

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inspect"
	"github.com/qbeast-ingest/qbeast-ingest/internal/reference"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

func TestInspectGivesTheMetricsOfQbeastSpark(t *testing.T) {
	for _, name := range reference.Tables {
		t.Run(name, func(t *testing.T) {
			dir, want := reference.Table(t, name)
			report := open(t, inDirectory(t, dir), table.Options{}).inspect()
			if report.Version != want.Version || report.Newest != want.LastRevisionID ||
				report.Staged.Rows+report.Indexed.Rows != want.RowCount || report.Staged.Files+report.Indexed.Files != want.FileCount {
				t.Errorf("got %+v, want %+v", report, want)
			}
			measured := slices.DeleteFunc(report.Revisions, func(r inspect.RevisionReport) bool { return r.Metrics == nil })
			if len(measured) != len(want.IndexMetrics) {
				t.Errorf("%d revisions have metrics, want %d", len(measured), len(want.IndexMetrics))
			}
			for _, r := range measured {
				text := want.IndexMetrics[r.ID]
				got, want := figures(r.Metrics), figuresIn(text)
				if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }) {
					t.Errorf("revision %d: got\n%v, want\n%v", r.ID, got, want)
				}
				if !strings.Contains(text, "indexingColumns: "+r.Metrics.Columns+"\n") {
					t.Errorf("revision %d: got the columns %s, want those of %s", r.ID, r.Metrics.Columns, text)
				}
			}
		})
	}
}

// figures lists the numbers of m in the order that getIndexMetrics prints them.
func figures(m *qbeast.Metrics) []float64 {
	text := fmt.Sprintln(m.Revision, m.Rows, m.Dimensions, m.CubeSize, m.Height, m.IdealHeight, m.Fanout, m.IdealFanout,
		m.CubeRows.Count, m.BlockRows.Count, m.FileBytes.Count, m.Bytes, m.CubeRows, m.BlockRows, m.FileBytes, m.BlocksPerCube, m.BlocksPerFile)
	for _, cubes := range []qbeast.CubeMetrics{m.Inner, m.Leaves} {
		text += fmt.Sprintln(cubes.CubeRows, cubes.BlockRows)
		for _, l := range cubes.Levels {
			text += fmt.Sprintln(l.Depth, l.CubeRows.Mean, l.CubeRows.Count, l.Blocks, l.CubeRows.Deviation, l.CubeRows.Quartiles, l.Cut)
		}
	}
	return figuresIn(text)
}

var figure = regexp.MustCompile(`\d[\d.]*([eE]-\d+)?`)

func figuresIn(text string) (numbers []float64) {
	// Where there are no cubes to describe, Spark has nulls, and we have zeros.
	text = strings.ReplaceAll(text, "{0, NULL, 0, NULL}", fmt.Sprint(qbeast.Spread{}))
	for _, digits := range figure.FindAllString(text, -1) {
		number, _ := strconv.ParseFloat(digits, 64)
		numbers = append(numbers, number)
	}
	return numbers
}
