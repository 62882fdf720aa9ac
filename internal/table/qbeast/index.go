package qbeast

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The table properties that hold an index.
const (
	revisionPrefix      = "qbeast.revision."
	lastRevisionKey     = "qbeast.lastRevisionID"
	columnsProperty     = "columnsToIndex"
	cubeSizeProperty    = "cubeSize"
	columnStatsProperty = "columnStats"
	formatProperty      = "tableFormat"
	// autoProperty holds the settings of a table whose columns auto-indexing has yet to choose.
	autoProperty = "qbeast.ingest.auto"
)

// autoSettings is the value of autoProperty.
type autoSettings struct {
	MaxColumns int `json:"maxColumns"`
	CubeSize   int `json:"cubeSize"`
}

// Index is what a table's properties say about its index. It is immutable.
type Index struct {
	// Settings are those that the next revision would have.
	Settings  Settings
	Revisions map[int64]*Revision
	// Newest takes the appends. It is Staging until rows have been indexed.
	Newest int64
}

// Load reads the index from a table's properties. In a plain Delta table, it has no columns.
func Load(properties map[string]string) (_ *Index, err error) {
	ix := &Index{Revisions: map[int64]*Revision{}}
	for key, text := range properties {
		if !strings.HasPrefix(key, revisionPrefix) {
			continue
		}
		r := &Revision{}
		if err := cmp.Or(json.Unmarshal([]byte(text), r), r.Validate()); err != nil {
			return nil, fmt.Errorf("table property %q: %w", key, err)
		}
		ix.Revisions[r.ID] = r
	}
	if text, ok := properties[lastRevisionKey]; ok {
		ix.Newest, err = strconv.ParseInt(text, 10, 64)
		if err != nil || ix.Revisions[ix.Newest] == nil {
			return nil, fmt.Errorf("table property %s is %q, which is not a revision of the table", lastRevisionKey, text)
		}
	}
	return ix, ix.loadSettings(properties)
}

// loadSettings prefers the newest revision to the options, which qbeast-spark does not keep current.
func (ix *Index) loadSettings(properties map[string]string) (err error) {
	option := func(name string) string { return cmp.Or(properties[name], properties[strings.ToLower(name)]) }
	s := &ix.Settings
	s.ColumnStats = option(columnStatsProperty)
	if format := option(formatProperty); !slices.Contains([]string{"", "delta", "qbeast"}, strings.ToLower(format)) {
		return fmt.Errorf("table property %s is %q, and only delta is supported", formatProperty, format)
	}
	newest := ix.Revisions[ix.Newest]
	if text := properties[autoProperty]; text != "" && newest == nil {
		var auto autoSettings
		if err := json.Unmarshal([]byte(text), &auto); err != nil {
			return fmt.Errorf("table property %s: %w", autoProperty, err)
		}
		s.Auto, s.CubeSize = min(auto.MaxColumns, MaxColumns), auto.CubeSize
	}
	if newest != nil {
		s.Columns, s.CubeSize = columnsOf(newest.Transformers), newest.CubeSize
	} else if text := option(cubeSizeProperty); text != "" {
		s.CubeSize, err = strconv.Atoi(text)
		if err != nil || s.CubeSize < 1 {
			return fmt.Errorf("table property %s is %q, which is not a number of rows", cubeSizeProperty, text)
		}
	}
	// The staging revision does not say how its columns are to be indexed.
	if spec := option(columnsProperty); ix.Newest == Staging && spec != "" {
		columns, err := ParseColumns(spec)
		if err != nil {
			return fmt.Errorf("table property %s: %w", columnsProperty, err)
		}
		if newest == nil || slices.EqualFunc(columns, s.Columns, Column.sameName) {
			s.Columns = columns
		}
	}
	return nil
}

// IsQbeast reports whether the table has any index setting.
func (ix *Index) IsQbeast() bool {
	return ix.Settings.Columns != nil || ix.Settings.Auto != 0 || ix.Settings.CubeSize != 0 || ix.Settings.ColumnStats != ""
}

// IsUndecided reports whether, after the changes, auto-indexing has yet to choose the columns.
func (ix *Index) IsUndecided(changes Settings) bool { return ix.Settings.with(changes).Columns == nil }

// Restart returns an index without revisions, for a table whose files are all
// replaced. It keeps the settings, unless other columns, or auto, are given.
func (ix *Index) Restart(given Settings) *Index {
	if given.Auto != 0 || given.Columns != nil && !slices.EqualFunc(given.Columns, ix.Settings.Columns, Column.sameName) {
		return &Index{Settings: Settings{CubeSize: ix.Settings.CubeSize}}
	}
	return &Index{Settings: ix.Settings}
}

// Rename writes the index into a table's properties with other names for its columns, which settings has in order.
// Its files stay valid, since a block does not name the columns.
func (ix *Index) Rename(properties map[string]string, settings Settings) error {
	var revisions []*Revision
	for _, id := range slices.Sorted(maps.Keys(ix.Revisions)) {
		renamed := *ix.Revisions[id]
		renamed.Transformers = slices.Clone(renamed.Transformers)
		for i, t := range renamed.Transformers {
			if at := slices.IndexFunc(ix.Settings.Columns, Column{Name: t.Column}.sameName); at >= 0 {
				renamed.Transformers[i].Column = settings.Columns[at].Name
			}
		}
		revisions = append(revisions, &renamed)
	}
	err := declare(properties, settings, revisions)
	if len(revisions) > 0 {
		properties[lastRevisionKey] = strconv.FormatInt(ix.Newest, 10)
	}
	return cmp.Or(err, NoteReplaced(properties, ix.Settings))
}

// Owns reports whether a table property belongs to the index.
func Owns(property string) bool {
	return strings.HasPrefix(property, revisionPrefix) || slices.ContainsFunc(
		[]string{lastRevisionKey, columnsProperty, cubeSizeProperty, columnStatsProperty, formatProperty, autoProperty},
		func(name string) bool { return strings.EqualFold(name, property) })
}

// Changes returns those of the user's settings that the table does not have yet.
func (ix *Index) Changes(given Settings) (changes Settings, err error) {
	have := ix.Settings
	if given.Columns != nil && have.Columns != nil && !slices.EqualFunc(given.Columns, have.Columns, Column.sameName) {
		return changes, fmt.Errorf("the table is indexed on %s, not %s; give the same columns in the same order, or none, or change them with `reindex`", have.Columns, given.Columns)
	}
	sameKind := func(given, have Column) bool { return given.Kind == "" || given.Kind == have.Kind }
	if given.Columns != nil && !slices.EqualFunc(given.Columns, have.Columns, sameKind) {
		changes.Columns = given.Columns
	}
	if have.Columns == nil {
		changes.Auto = given.Auto
	}
	if given.CubeSize != have.CubeSize {
		changes.CubeSize = given.CubeSize
	}
	if given.ColumnStats != have.ColumnStats {
		changes.ColumnStats = given.ColumnStats
	}
	return changes, nil
}

// with returns the settings after changes. A column given without a kind keeps the one it has.
func (s Settings) with(changes Settings) Settings {
	if changes.Columns != nil {
		old := s.Columns
		s.Columns = slices.Clone(changes.Columns)
		for i := range min(len(old), len(s.Columns)) {
			s.Columns[i].Kind = cmp.Or(s.Columns[i].Kind, old[i].Kind)
		}
	}
	s.Auto = cmp.Or(changes.Auto, s.Auto)
	s.CubeSize = cmp.Or(changes.CubeSize, s.CubeSize, DefaultCubeSize)
	s.ColumnStats = cmp.Or(changes.ColumnStats, s.ColumnStats)
	return s
}

// declare writes revisions, and the settings that made them, into a table's properties.
func declare(properties map[string]string, settings Settings, revisions []*Revision) error {
	delete(properties, autoProperty)
	for _, r := range revisions {
		text, err := json.Marshal(r)
		if err != nil {
			return err
		}
		properties[revisionPrefix+strconv.FormatInt(r.ID, 10)] = string(text)
		if _, declared := properties[lastRevisionKey]; r.ID != Overflow && (r.ID != Staging || !declared) {
			properties[lastRevisionKey] = strconv.FormatInt(r.ID, 10)
		}
	}
	for name, value := range map[string]string{
		columnsProperty: settings.Columns.String(), cubeSizeProperty: strconv.Itoa(settings.CubeSize),
		columnStatsProperty: settings.ColumnStats, formatProperty: "delta",
	} {
		if value == "" {
			continue
		}
		properties[name] = value
		if _, copied := properties[strings.ToLower(name)]; copied {
			properties[strings.ToLower(name)] = value
		}
	}
	return nil
}

func declareAuto(properties map[string]string, settings Settings) error {
	text, err := json.Marshal(autoSettings{settings.Auto, settings.CubeSize})
	properties[autoProperty] = string(text)
	return err
}
