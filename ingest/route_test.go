package ingest_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table/tabletest"
)

// lake returns the site's folder of tables, and the setting that names them by a template in it.
func (s *site) lake(template string) (dir, setting string) {
	dir = filepath.Dir(s.table)
	return dir, "table=" + filepath.Join(dir, template)
}

func TestRowsGoToTheTableThatTheirColumnNames(t *testing.T) {
	s := newSite(t, 1)
	dir, table := s.lake("logs_{service}")
	settings := []string{table, "shape.explode=lines", "shape.columns.service=lines.svc", "shape.columns.seq=lines.n", "shape.drop=lines"}
	s.Send(`{"lines":[{"n":0,"svc":"api"},{"n":1,"svc":"db.eu-1"},{"n":2,"svc":"api"}]}`, `{"lines":[{"n":3,"svc":"api"}]}`)
	r := s.start(settings...)
	r.awaitMetric(4, "rows_total")
	for _, bad := range []string{`null`, `""`, `"../x"`, `"a/b"`, `".route"`, `"a..b"`, `"a."`, `"é"`, `"a\n"`, `"` + strings.Repeat("a", 129) + `"`} {
		s.Send(`{"lines":[{"n":-1,"svc":"api"},{"n":-1,"svc":` + bad + `}]}`)
	}
	s.Send(`{"lines":[{"n":4,"svc":"new"}],"level":3}`)
	r.awaitMetric(5, "rows_total")
	r.awaitMetric(3, "records_total", `"row"`)
	r.awaitMetric(10, "records_total", `"dead_letter"`)
	r.awaitMetric(3, "tables")
	r.awaitPage("", "3 tables", "logs_db.eu-1", "has read 13 records: 3 gave 5 rows")

	for name, seqs := range map[string][]int{"api": {0, 2, 3}, "db.eu-1": {1}, "new": {4}, ".route": nil} {
		var want []string
		for _, seq := range seqs {
			want = append(want, numbered(seq, seq+1)...)
		}
		tabletest.Expect(t, filepath.Join(dir, "logs_"+name), want, "seq")
	}
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 4 {
		t.Errorf("the folder has %v: %v", entries, err)
	}
}

func TestARouteTakesNoTablePastItsLimitAndNobodyElses(t *testing.T) {
	s := newSite(t, 1)
	s.Must(s.CreateTopic("other", 1, nil))
	s.Produce(s.Numbered("other", 0, 1)...)
	dir, table := s.lake("{shop}")
	s.Must(s.catchUp("topics=other", "table="+filepath.Join(dir, "1")))

	s.Send(`{"seq":1,"shop":1}`, `{"seq":2,"shop":2}`, `{"seq":3,"shop":3}`, `{"seq":4,"shop":4}`, `{"seq":5,"shop":2}`)
	s.Must(s.catchUp(table, "limits.tables=2"))
	tabletest.Expect(t, filepath.Join(dir, "1"), numbered(0, 1))
	tabletest.Expect(t, filepath.Join(dir, "2"), []string{`{"seq":2}`, `{"seq":5}`}, "seq")
	tabletest.Expect(t, filepath.Join(dir, ".route", "_dead_letters"), []string{
		`{"offset":0,"reason":"field \"shop\": it names a table that cannot be used; the log says why"}`,
		`{"offset":3,"reason":"field \"shop\": it names a new table, past the limit of 2; raise limits.tables to take it"}`,
	}, "offset", "reason")
}

func TestEachNamedTopicGetsATableWithItsOwnSchema(t *testing.T) {
	s := newSite(t, 2)
	s.Must(s.CreateTopic("other", 1, nil))
	s.Fill(0, 5)
	s.Produce(&kgo.Record{Topic: "other", Value: []byte(`{"seq":"text"}`)})
	dir, table := s.lake("{topic}")
	s.Must(s.catchUp(table, "topics=events,other", "group="))
	s.expect(numbered(0, 5)...)
	tabletest.Expect(t, filepath.Join(dir, "other"), []string{`{"seq":"text"}`})
}

func TestTopicsThatAPatternMatchesComeAndGoWithTheirTables(t *testing.T) {
	s := newSite(t, 1)
	dir, table := s.lake("{topic}")
	r := s.start(table, "name=shop", "topics=", "topic_pattern=shop.*", "group=", "start=latest", "limits.tables=3")
	r.awaitLog("no topic matches the pattern yet")
	r.awaitReadiness(http.StatusOK, "ok")
	series := r.series()
	for i := range 3 {
		topic := fmt.Sprint("shop", i)
		s.Must(s.CreateTopic(topic, 1, nil))
		s.Produce(s.Numbered(topic, 0, 2)...)
		r.awaitMetric(float64(2*i+2), "rows_total")
		tabletest.Expect(t, filepath.Join(dir, topic), numbered(0, 2))
	}
	if !slices.Equal(r.series(), series) || r.Status()[2].Pipeline != "shop/shop2" {
		t.Errorf("the series have changed, or the pipelines are %+v", r.Status())
	}

	s.Must(s.CreateTopic("shop3", 1, nil))
	s.Produce(s.Numbered("shop3", 0, 2)...)
	r.awaitReadiness(http.StatusServiceUnavailable, `topic "shop3": there is room for only 3 tables; raise limits.tables`)
	s.Must(s.DeleteTopic("shop0"))
	r.awaitMetric(8, "rows_total")
	r.awaitReadiness(http.StatusOK, "ok")
}
