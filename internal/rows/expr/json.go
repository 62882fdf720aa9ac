package expr

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// jsonStep is a member's name, or else an index.
type jsonStep struct {
	name  string
	index int
}

var jsonStepPattern = regexp.MustCompile(`^(?:\.([^.\[*][^.\[]*)|\['([^']+)'\]|\[(\d{1,9})\])`)

func (t term) jsonPath() (steps []jsonStep) {
	const advice = "expected a path such as '$.items[0].name' or \"$['a.b']\", without wildcards"
	path := t.text()
	if path == "" || path[0] != '$' {
		t.refuse(advice)
	}
	for path = path[1:]; path != ""; {
		match := jsonStepPattern.FindStringSubmatch(path)
		if match == nil {
			t.refuse(advice)
		}
		index, _ := strconv.Atoi(match[3]) // A name has none.
		steps, path = append(steps, jsonStep{match[1] + match[2], index}), path[len(match[0]):]
	}
	return steps
}

func (s jsonStep) follow(from gjson.Result) (found gjson.Result) {
	if s.name == "" && from.IsArray() || s.name != "" && from.IsObject() {
		from.ForEach(func(key, value gjson.Result) bool {
			if key.Str == s.name && int(key.Num) == s.index {
				found = value
			}
			return found.Type == gjson.Null
		})
	}
	return found
}

// isJSON leaves long texts to the slower check, which limits their nesting.
func isJSON(text []byte) bool {
	const short = 10_000
	if len(text) < short {
		return gjson.ValidBytes(text)
	}
	return json.Valid(text)
}

func getJSONObject(f call) term {
	steps := f.arguments[1].jsonPath()
	if t := f.arguments[0]; t.typ.IsNested() {
		t.refuse("%s is a %s, and not JSON text; name its field, or give it the type json", t.describe(), t.typ.Kind)
	}
	return f.apply(stringType, func(c *cursor) error {
		if !isJSON(c.bytes(0)) {
			return errNull
		}
		value := gjson.ParseBytes(c.bytes(0))
		for _, step := range steps {
			value = step.follow(value)
		}
		switch value.Type {
		case gjson.Null:
			return errNull
		case gjson.String:
			return c.putBuffer(append(c.buffer[:0], value.Str...))
		case gjson.JSON:
			compact := bytes.NewBuffer(c.buffer[:0])
			if json.Compact(compact, []byte(value.Raw)) != nil {
				return errNull
			}
			return c.putBuffer(compact.Bytes())
		default:
			return c.putBuffer(append(c.buffer[:0], value.Raw...))
		}
	}, f.arguments[0].coerce(stringType))
}

func toJSON(f call) term {
	t := f.arguments[0]
	if !t.typ.IsNested() && !t.isUntyped() {
		t.refuse("%s is %s, where a struct, an array or a map is needed", t.describe(), t.typ)
	}
	return f.apply(stringType, func(c *cursor) error { return c.putBuffer(appendJSON(c.buffer[:0], &t.typ, &c.in[0], c.i)) }, t)
}

// appendJSON leaves out the fields of a struct that are null, as Spark does.
func appendJSON(text []byte, t *schema.Type, v *vector, i int) []byte {
	switch {
	case v.isNull(i):
		return append(text, "null"...)
	case !t.IsNested():
		return append(text, jsonCell(*t, v, i).JSON()...)
	}
	brackets := "{}"
	if t.Kind == schema.Array {
		brackets = "[]"
	}
	text = append(text, brackets[0])
	if slot := int(v.slots[i]); t.Kind == schema.Struct {
		for f := range t.Fields {
			if !v.children[f].isNull(slot) {
				text = append(append(text, scalar.String(t.Fields[f].Name).JSON()...), ':')
				text = append(appendJSON(text, &t.Fields[f].Type, &v.children[f], slot), ',')
			}
		}
	} else {
		last := len(t.Fields) - 1
		for entry := int(v.extents[slot].first); entry < int(v.extents[slot].end) && len(text) <= maxValueBytes; entry++ {
			if t.Kind == schema.Map {
				key := appendJSON(nil, &t.Fields[0].Type, &v.children[0], entry)
				if key[0] != '"' {
					key = []byte(scalar.String(string(key)).JSON())
				}
				text = append(append(text, key...), ':')
			}
			text = append(appendJSON(text, &t.Fields[last].Type, &v.children[last], entry), ',')
		}
	}
	return append(bytes.TrimSuffix(text, []byte(",")), brackets[1])
}

func jsonCell(t schema.Type, v *vector, i int) scalar.Cell {
	switch t.Kind {
	case schema.Timestamp:
		return scalar.String(time.UnixMicro(v.word(i)).UTC().Format("2006-01-02T15:04:05.000Z"))
	case schema.TimestampNTZ:
		return scalar.String(time.UnixMicro(v.word(i)).UTC().Format("2006-01-02T15:04:05.000"))
	case schema.Binary:
		return scalar.String(scalar.Text(v.values, int(v.slots[i])))
	default:
		return scalar.Cell{Kind: t.Kind, Text: string(appendText(nil, t, v, i))}
	}
}
