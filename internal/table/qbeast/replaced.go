package qbeast

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Two properties list, with spaces between, what reindexing has replaced: the sets of columns that
// the table was once indexed on, and the other settings that it once had.
const (
	replacedColumnsProperty  = "qbeast.ingest.replacedIndexes"
	replacedSettingsProperty = "qbeast.ingest.replacedSettings"
)

// NoteReplaced records in a table's new properties those of its old settings that they no longer have.
func NoteReplaced(properties map[string]string, old Settings) error {
	now, err := Load(properties)
	if err != nil {
		return err
	}
	note := func(property string, before, after []string) {
		replaced := slices.Concat(strings.Fields(properties[property]), before)
		replaced = slices.DeleteFunc(replaced, func(entry string) bool { return entry == "" || slices.Contains(after, entry) })
		slices.Sort(replaced)
		delete(properties, property)
		if len(replaced) > 0 {
			properties[property] = strings.Join(slices.Compact(replaced), " ")
		}
	}
	note(replacedColumnsProperty, []string{old.Columns.names()}, []string{now.Settings.Columns.names()})
	note(replacedSettingsProperty, old.entries(), now.Settings.entries())
	return nil
}

// WithoutReplaced returns the given settings without those that a table with these properties once had, and names them.
func WithoutReplaced(given Settings, properties map[string]string) (kept Settings, ignored []string) {
	if slices.Contains(strings.Fields(properties[replacedColumnsProperty]), given.Columns.names()) {
		return Settings{}, []string{given.Columns.String()}
	}
	replaced := strings.Fields(properties[replacedSettingsProperty])
	given.Columns = slices.Clone(given.Columns)
	for i, c := range given.Columns {
		if slices.Contains(replaced, c.entry()) {
			given.Columns[i].Kind, ignored = "", append(ignored, Columns{c}.String())
		}
	}
	if slices.Contains(replaced, given.cubeSizeEntry()) {
		given.CubeSize, ignored = 0, append(ignored, "index.cube_size")
	}
	if slices.Contains(replaced, given.statsEntry()) {
		given.ColumnStats, ignored = "", append(ignored, "index.column_stats")
	}
	return given, ignored
}

func (cs Columns) names() string {
	names := make([]string, len(cs))
	for i, c := range cs {
		names[i] = schema.Fold(c.Name)
	}
	return strings.Join(names, ",")
}

func (s Settings) entries() []string {
	entries := []string{s.cubeSizeEntry(), s.statsEntry()}
	for _, c := range s.Columns {
		entries = append(entries, c.entry())
	}
	return entries
}

func (c Column) entry() string {
	if c.Kind == "" {
		return ""
	}
	return schema.Fold(c.Name) + ":" + string(c.Kind)
}

func (s Settings) cubeSizeEntry() string {
	if s.CubeSize == 0 {
		return ""
	}
	return fmt.Sprintf("cubeSize=%d", s.CubeSize)
}

func (s Settings) statsEntry() string {
	if s.ColumnStats == "" {
		return ""
	}
	return fmt.Sprintf("columnStats=%.8x", sha256.Sum256([]byte(s.ColumnStats)))
}
