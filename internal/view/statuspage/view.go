package statuspage

import (
	"maps"
	"net/url"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/view/indexmap"
)

// mostInFull is how many pipelines a page shows in full unasked. Each takes a screen, and a picture to be drawn at every refresh.
const mostInFull = 4

// View is what the page's address asks for. Its query has pipeline, x and y once for each pipeline that the reader has chosen.
type View struct {
	chosen    map[string]indexmap.Options
	isCrowded bool
}

// NewView returns the view of a page with so many pipelines.
func NewView(query url.Values, pipelines int) View {
	v := View{map[string]indexmap.Options{}, pipelines > mostInFull}
	for i, name := range query["pipeline"] {
		nth := func(key string) string {
			if i < len(query[key]) {
				return query[key][i]
			}
			return ""
		}
		v.chosen[name] = indexmap.Options{X: nth("x"), Y: nth("y")}
	}
	return v
}

// Shows reports whether a pipeline is shown in full. If not, it needs no map and no reasons.
func (v View) Shows(pipeline string) bool {
	_, isChosen := v.chosen[pipeline]
	return isChosen || !v.isCrowded
}

// Axes are those chosen for a pipeline's map.
func (v View) Axes(pipeline string) indexmap.Options { return v.chosen[pipeline] }

// LinkTo leads to a pipeline in full.
func (v View) LinkTo(pipeline string) string {
	if v.Shows(pipeline) {
		return "#" + anchor(pipeline)
	}
	return "?" + url.Values{"pipeline": {pipeline}}.Encode() + "#" + anchor(pipeline)
}

// Across leads to this view with a column across a pipeline's map. Choosing the other axis's column swaps the two.
func (v View) Across(pipeline string, m *indexmap.Map, column string) string {
	x, y := replace(m.X.Column, m.Y.Column, column)
	return v.with(pipeline, x, y)
}

// Up is [View.Across] for the other axis.
func (v View) Up(pipeline string, m *indexmap.Map, column string) string {
	y, x := replace(m.Y.Column, m.X.Column, column)
	return v.with(pipeline, x, y)
}

func replace(own, other, column string) (newOwn, newOther string) {
	if column == other {
		return column, own
	}
	return column, other
}

func (v View) with(pipeline, x, y string) string {
	chosen, query := maps.Clone(v.chosen), url.Values{}
	chosen[pipeline] = indexmap.Options{X: x, Y: y}
	for _, name := range slices.Sorted(maps.Keys(chosen)) {
		query.Add("pipeline", name)
		query.Add("x", chosen[name].X)
		query.Add("y", chosen[name].Y)
	}
	return "?" + query.Encode() + "#" + anchor(pipeline)
}

// anchor is the id of a pipeline's section. The ids of its links add a colon and more, and so match no other's.
func anchor(pipeline string) string { return "pipeline-" + url.QueryEscape(pipeline) }
