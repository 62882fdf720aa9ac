package indexer

import (
	"slices"
	"testing"

	"github.com/qbeast-ingest/qbeast-ingest/internal/reference"
)

func TestFractionsAreThoseOfQbeastSpark(t *testing.T) {
	type pair struct {
		Fraction, NormalizedWeight reference.Float
		Weight                     Weight
	}
	vectors := reference.Vectors[struct{ FractionToWeight, WeightToFraction, Normalized []pair }](t, "fractions")
	for _, c := range slices.Concat(vectors.FractionToWeight, vectors.Normalized) {
		if fraction := float64(c.Fraction + c.NormalizedWeight); WeightAt(fraction) != c.Weight { // A case has one or the other.
			t.Errorf("%v: got %d, want %d", fraction, WeightAt(fraction), c.Weight)
		}
	}
	for _, c := range vectors.WeightToFraction {
		if got := c.Weight.Fraction(); got != float64(c.Fraction) {
			t.Errorf("%d: got %v, want %v", c.Weight, got, c.Fraction)
		}
	}
}

func TestCubesAreThoseOfQbeastSpark(t *testing.T) {
	vectors := reference.Vectors[struct {
		Cases []struct {
			Point      []reference.Float
			Containers []struct {
				Depth      int
				ID, Parent CubeID
			}
		}
		Children []struct {
			DimensionCount int
			ID             CubeID
			Children       []CubeID
		}
	}](t, "cubes")
	for _, c := range vectors.Cases {
		path := []CubeID{""}
		for depth := range maxDepth {
			halves := 0
			for _, x := range c.Point {
				halves = halves<<1 | int(cell(float64(x))>>(maxDepth-1-depth)&1)
			}
			path = append(path, path[depth].Child(len(c.Point), halves))
		}
		for _, want := range c.Containers {
			// We read cubes at any depth, and write them down to maxDepth.
			depth := min(want.Depth, maxDepth)
			if got := path[depth]; got != want.ID[:depth*symbolsPerLevel(len(c.Point))] {
				t.Errorf("%v at depth %d: got %q, want %q", c.Point, want.Depth, got, want.ID)
			}
			if got := want.ID.Parent(len(c.Point)); got != want.Parent {
				t.Errorf("the parent of %q: got %q, want %q", want.ID, got, want.Parent)
			}
		}
	}
	for _, c := range vectors.Children {
		for halves, want := range c.Children {
			if got := c.ID.Child(c.DimensionCount, halves); got != want {
				t.Errorf("child %d of %q: got %q, want %q", halves, c.ID, got, want)
			}
		}
	}
}
