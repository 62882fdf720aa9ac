package config

import (
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestDerivedColumnsKeepTheirOrder(t *testing.T) {
	want := DerivedColumns{{"z", "1"}, {"a", "concat(z, ': ')"}, {"m", "a"}}
	for _, written := range []string{`{z: 1, a: "concat(z, ': ')"}`, `[{z: 2}, {a: "concat(z, ': ')"}]`} {
		c := mustLoad(t, minimal+"    shape: {columns: "+written+"}\n", "shape.columns.m=a", "shape.columns.z=1")
		expect(t, c.Pipelines[0].Shape.Columns, want)

		printed, err := yaml.Marshal(c)
		expect(t, err, nil)
		expect(t, mustLoad(t, string(printed)).Pipelines[0].Shape.Columns, want)

		inherited, err := mustLoad(t, minimal).Pipelines[0].Inherit(c.Pipelines[0].Rules(""))
		expect(t, err, nil)
		expect(t, inherited.Shape.Columns, want)
	}
}

func TestMistakesInShapeAreFoundAtTheirLines(t *testing.T) {
	_, err := Load(sourcesOf(t, minimal+`    types: {price: money}
    shape:
      explode: a..b
      columns: {h: hmac(email)}
      where: lowr(a) = 'b'
`))
	for _, want := range []string{":5: types.price", ":7: shape.explode", ":8: shape.columns.h", `:9: shape.where: at position 1`, `did you mean "lower"`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error lacks %q: %v", want, err)
		}
	}
}
