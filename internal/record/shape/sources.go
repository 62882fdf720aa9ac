package shape

import (
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Sources returns the fields that some columns of the rows are made of. They are nodes of [Shaper.Exploded].
func (sh *Shaper) Sources(columns ...*schema.Node) []*schema.Node {
	sources, _ := sh.trace(columns, len(sh.steps))
	return sources
}

// Exploded is the schema that the expressions start from.
func (sh *Shaper) Exploded() *schema.Schema { return sh.start }

// trace follows nodes of the rows after so many steps back to the record. It also returns the steps on the way.
func (sh *Shaper) trace(nodes []*schema.Node, steps int) (sources []*schema.Node, passed []int) {
	nodes = slices.Clone(nodes)
	for i, step := range slices.Backward(sh.steps[:steps]) {
		before := len(nodes)
		nodes = slices.DeleteFunc(nodes, func(n *schema.Node) bool { return isSameName(n.FieldPath()[0], step.name) })
		if len(nodes) < before {
			nodes, passed = append(nodes, step.expression.Columns()...), append(passed, i)
		}
	}
	for _, n := range nodes {
		if source := sh.start.Find(n); source != nil && !slices.Contains(sources, source) {
			sources = append(sources, source)
		}
	}
	slices.Reverse(passed)
	return sources, passed
}

// Deriving returns the settings that make just some columns of sh's rows, of their [Shaper.Sources].
func (s *Shape) Deriving(sh *Shaper, columns ...*schema.Node) *Shape {
	part := &Shape{settings: Settings{HMACKey: s.settings.HMACKey}}
	_, passed := sh.trace(columns, len(sh.steps))
	for _, i := range passed {
		part.settings.Columns = append(part.settings.Columns, s.settings.Columns[i])
	}
	return part
}

// Drops reports whether a top-level column of that name is taken out of the rows.
func (s *Shape) Drops(name string) bool { return slices.ContainsFunc(s.drop, path{name}.startsWith) }
