package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

type propertyForm struct {
	pattern *regexp.Regexp
	example string
}

var (
	intervalForm = propertyForm{regexp.MustCompile(`(?i)^(interval +)?(\d+ +(week|day|hour|minute|second|millisecond)s?( +|$))+$`), "interval 7 days"}
	flagForm     = propertyForm{regexp.MustCompile(`(?i)^(true|false)$`), "true"}

	// deltaProperties are those of Delta's that need no change of protocol.
	deltaProperties = map[string]propertyForm{
		"delta.appendOnly":                   flagForm,
		"delta.checkpointInterval":           {regexp.MustCompile(`^[1-9]\d{0,8}$`), "100"},
		"delta.checkpointRetentionDuration":  intervalForm,
		"delta.dataSkippingNumIndexedCols":   {regexp.MustCompile(`^(-1|\d{1,9})$`), "32"},
		"delta.dataSkippingStatsColumns":     {regexp.MustCompile(`\S`), "user_id,price"},
		"delta.deletedFileRetentionDuration": intervalForm,
		"delta.enableExpiredLogCleanup":      flagForm,
		"delta.logRetentionDuration":         intervalForm,
	}
)

// checkProperties refuses the table properties that a user may not set.
func checkProperties(properties map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		form, known := deltaProperties[key]
		switch lower := strings.ToLower(key); {
		case qbeast.Owns(key) || strings.HasPrefix(lower, "qbeast."):
			return fmt.Errorf("table property %q belongs to the index; use the index settings instead", key)
		case !known && strings.HasPrefix(lower, "delta."):
			return fmt.Errorf("table property %q cannot be set here; of Delta's, these can: %s", key, strings.Join(slices.Sorted(maps.Keys(deltaProperties)), ", "))
		case known && !form.pattern.MatchString(properties[key]):
			return fmt.Errorf("table property %s is %q; write it like %q", key, properties[key], form.example)
		}
	}
	return nil
}
