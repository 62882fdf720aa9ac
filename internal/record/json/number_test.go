package json_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
)

// A quoted number, and a time that starts with an escape, are left to the full parser.
func TestValuesReadInOnePassEqualThoseOfTheFullParser(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	same := func(typ, plain, roundabout string) (fits bool) {
		t.Helper()
		s, padding := rowtest.Schema(t, "v:"+typ), strings.Repeat(" ", r.IntN(10))
		got, err := decodeOne(t, json.Format{}, s, `{"v":`+plain+padding+`}`)
		want, wantErr := decodeOne(t, json.Format{}, s, `{"v":`+roundabout+`}`)
		if got != want || (err == nil) != (wantErr == nil) {
			t.Fatalf("%s as %s gave %s, %v; the full parser gives %s, %v", plain, typ, got, err, want, wantErr)
		}
		return err == nil
	}
	const values = 3000
	times := 0
	for range values {
		number := randomNumber(r)
		same("long", number, `"`+number+`"`)
		same("double", number, `"`+number+`"`)

		rest := fmt.Sprintf("%03d-%02d-%02dT%02d:%02d:%02d%s%s", r.IntN(1000), r.IntN(14), r.IntN(33), r.IntN(25), r.IntN(61), r.IntN(62),
			fmt.Sprintf(".%09d", r.IntN(1e9))[:r.IntN(11)], []string{"Z", "Z", "Z", "", "Zx", "+01:00"}[r.IntN(6)])
		if same("timestamp", `"2`+rest+`"`, `"\u0032`+rest+`"`) {
			times++
		}
	}
	if times < values/4 {
		t.Errorf("only %d of %d times were valid", times, values)
	}
}
