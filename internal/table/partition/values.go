package partition

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/literal"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// Values are the partition values of a file as the log has them, by physical name. An empty one is null.
type Values map[string]string

// Values returns those of one row. They are nil if the scheme has no columns.
func (p *Scheme) Values(batch *column.Batch, row int) (Values, error) {
	if len(p.Names) == 0 {
		return nil, nil
	}
	values := Values{}
	for i, c := range p.in(batch) {
		values[p.columns[i].PhysicalName()] = format(c, row)
		if _, err := values.Column(p.columns[i]); err != nil { // Nobody could read such a file.
			return nil, err
		}
	}
	return values, nil
}

func format(c *column.Column, row int) string {
	switch {
	case c.IsNull(row):
		return ""
	case c.Leaf.Type.Kind == schema.Timestamp:
		return time.UnixMicro(c.Words[row]).UTC().Format("2006-01-02T15:04:05.000000Z")
	case c.Leaf.Type.Kind == schema.TimestampNTZ:
		return time.UnixMicro(c.Words[row]).UTC().Format("2006-01-02 15:04:05.000000")
	default:
		return scalar.Text(c, row)
	}
}

// of returns the text of a top-level column, if it is a partition column.
func (v Values) of(n *schema.Node) (text string, found bool) {
	name := n.PhysicalName()
	for key, text := range v {
		if strings.EqualFold(key, name) {
			return text, true
		}
	}
	return "", false
}

// Row returns the values of the partition columns that s has, as a batch of one row, or nil if it has none.
// A timestamp without a zone is read in UTC.
func (v Values) Row(s *schema.Schema) (*column.Batch, error) {
	if len(v) == 0 {
		return nil, nil
	}
	partitioned := s.Select(func(n *schema.Node) bool { _, found := v.of(n); return found })
	if partitioned == nil {
		return nil, nil
	}
	row := column.NewBatch(partitioned)
	for _, n := range partitioned.Root.Children {
		c, err := v.Column(n)
		if err != nil {
			return nil, err
		}
		row.Columns[n.FirstLeaf] = c
	}
	return row, nil
}

// Column returns the one value of a column, or nil if it is not a partition column.
func (v Values) Column(n *schema.Node) (*column.Column, error) {
	text, found := v.of(n)
	if !found || n.Parent.Parent != nil {
		return nil, nil
	}
	c := column.New(n)
	switch {
	case n.Type.IsNested():
		return nil, fmt.Errorf("column %q is %s, and has a partition value", n.Name, n.Type)
	case text == "" && !n.Nullable:
		return nil, fmt.Errorf("partition column %q forbids null, and Delta keeps an empty value of such a column as null", n.Name)
	case text == "":
		c.AppendNull(0, 0)
	case n.Type.Kind == schema.Binary: // Spark writes the bytes as they are.
		c.AppendBytes([]byte(text), 0)
	default:
		if err := new(literal.Parser).Append(c, []byte(text), 0); err != nil {
			return nil, fmt.Errorf("the partition value %.64q of column %q is not a %s: %w", text, n.Name, n.Type, err)
		}
	}
	return c, nil
}

// Key is the same for files with the same values. It is "" in a table without partitions.
func (v Values) Key() string {
	if len(v) == 0 {
		return ""
	}
	var key []byte
	for _, name := range slices.Sorted(maps.Keys(v)) {
		key = strconv.AppendQuote(key, v[name])
	}
	return string(key)
}

const (
	// nullFolder is Hive's word for null.
	nullFolder = "__HIVE_DEFAULT_PARTITION__"
	// A file system takes names of 255 bytes, and a store keys of 1,024.
	maxFolderName, maxFolderPath = 255, 512
)

// Folder returns the folders, named as Hive does and with a slash at the end, for files with these values.
// They are only for people, since readers go by the log. So it is "" if they would be too long.
func (p *Scheme) Folder(values Values) (folder string) {
	for _, n := range p.columns {
		name := escape(n.PhysicalName()) + "=" + cmp.Or(escape(values[n.PhysicalName()]), nullFolder)
		folder += name + "/"
		if len(name) > maxFolderName || len(folder) > maxFolderPath {
			return ""
		}
	}
	return folder
}

// escape leaves only the characters that every store and reader takes as they are.
func escape(text string) string {
	return strings.NewReplacer("+", "%20", "~", "%7E").Replace(url.QueryEscape(text))
}
