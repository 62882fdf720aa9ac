package schema

import "strings"

// Quote returns a column's name as Spark SQL quotes it.
func Quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
