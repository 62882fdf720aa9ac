package expr

import (
	"maps"
	"slices"
)

func FunctionNames() []string { return slices.Sorted(maps.Keys(functions)) }
