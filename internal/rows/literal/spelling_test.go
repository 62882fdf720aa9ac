package literal_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// timestamp returns what text becomes in a timestamp column, or why it is refused.
func timestamp(p *literal.Parser, text string) string {
	c := column.New(&schema.Node{Field: schema.Field{Type: schema.Type{Kind: schema.Timestamp}}})
	if err := p.AppendExact(c, []byte(text), 0); err != nil {
		return err.Error()
	}
	return scalar.Text(c, 0)
}

func zone(t *testing.T, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func TestSpellingsOfTimes(t *testing.T) {
	p := &literal.Parser{TimeZone: zone(t, "America/Chicago")}
	for want, texts := range map[string][]string{
		"2026-03-31T03:17:37Z": {
			"2026-03-31T05:17:37+02:00[Europe/Paris]", "2026-03-31T03:17:37Z[UTC]", "2026-03-31T05:17:37[Europe/Paris]",
			"2026-03-31T05:17:37+02:00[GMT+02:00]", "Tue Mar 31 05:17:37 CEST 2026", "Mar 30, 2026, 10:17:37\u202fPM",
			"2026-03-31 05:17:37 +0200 CEST m=+0.000012345", "2026-03-31 06:17:37 +0300 +03", "2026-03-31 11:17:37 +0800 CST",
			"Tue, 31 Mar 2026 03:17:37 GMT", "31 Mar 2026 05:17:37 +0200", "Tue, 31 Mar 2026 05:17:37 +0200 (CEST)", "Mon, 30 Mar 2026 23:17:37 EDT",
			"Tue Mar 31 2026 05:17:37 GMT+0200 (Central European Summer Time)", "Tue Mar 31 03:17:37 +0000 2026",
			"Mon Mar 30 22:17:37 2026", "Mon Mar 30 22:17:37 2026 CDT", "Tue 31 Mar 05:17:37 2026 CEST",
			"2026-03-31 05:17:37+02", "2026-03-31 05:17:37.000 Europe/Paris", "2026-03-31 12:47:37 ACST",
			"2026-03-31T03:17:37.0000000Z", "/Date(1774927057000+0200)/", "Tuesday, March 31, 2026 5:17:37 AM +02:00",
			"20260331T031737Z", "20260331T051737+0200", "31/Mar/2026:05:17:37 +0200", "2026/03/30 22:17:37",
		},
		"2026-03-31T03:17:37.25Z": {"20260331T031737,25Z", "2026-03-31T05:17:37.250+02:00[Europe/Paris]", "/Date(1774927057250)/"},
		"2026-03-31T03:17:00Z":    {"2026-03-31T05:17+02:00[Europe/Paris]", "20260331T0317Z", "Tue, 31 Mar 2026 03:17 UT"},
		"2026-11-01T06:30:00Z":    {"Sun Nov  1 01:30:00 CDT 2026"},
		"2026-11-01T07:30:00Z":    {"Sun Nov  1 01:30:00 CST 2026"},
		"several meanings":        {"Tue Mar 31 05:17:37 IST 2026", "2026-03-31 05:17:37 BST", "2026-07-01 05:17:37 CST"},
		"IANA":                    {"2026-03-31T05:17:37[Europe/Atlantis]"},
		"twice":                   {"2026-10-25T02:30:00[Europe/Paris]"},
		"day of the week":         {"Mon, 31 Mar 2026 03:17:37 GMT"},
		"finer":                   {"2026-03-31 05:17:37.0000001 +0200 CEST", "20260331T031737.0000001Z"},
		"not a time": {
			"", "Tue", "()", "[", "3/4/2026 5:17:37 AM +02:00", "31 Mar 26 03:17 GMT", "0044-03-15 12:00:00+00 BC", "2026-02-30T05:17:37Z[UTC]",
			"2026-03-31 05:17:37 GMT+2", "2026-03-31 05:17:37 (CEST)", "2026-03-31 05:17:37 +0200 or so", "2026-03-31 05:17:37 UTC +0200",
			"2026-03-31 05:17:37 Local", "2026-03-31T05:17:37Z[UTC][u-ca=hebrew]", "/Date(999999999999999)/",
		},
	} {
		for _, text := range texts {
			if got := timestamp(p, text); !strings.Contains(got, want) {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestTimesAsGoPrintsThem(t *testing.T) {
	r, p := rand.New(rand.NewPCG(1, 1)), new(literal.Parser)
	for _, name := range []string{"UTC", "Europe/Paris", "Asia/Kathmandu", "America/St_Johns", "Pacific/Guam", "America/Sao_Paulo"} {
		zone := zone(t, name)
		for range 100 {
			at := time.Unix(5e8+r.Int64N(3e9), 0).In(zone)
			for _, text := range []string{at.String(), at.Format(time.RFC1123Z), at.Format(time.RubyDate), at.Format("20060102T150405Z0700")} {
				if got, want := timestamp(p, text), at.UTC().Format(time.RFC3339); got != want {
					t.Fatalf("%q: got %s, want %s", text, got, want)
				}
			}
		}
	}
}
