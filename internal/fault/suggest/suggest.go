// Package suggest finds what a mistyped name was meant to be.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns "; did you mean …?" for the known name that is closest to typed, or "" if none is close.
func Nearest(typed string, known []string) string {
	best, limit := "", len(typed)/3+1
	for _, name := range known {
		distance := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name))
		if strings.HasSuffix(name, "."+typed) {
			distance = 0
		}
		if distance <= limit {
			best, limit = name, distance-1
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", best)
}
