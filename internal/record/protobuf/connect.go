package protobuf

import (
	"regexp"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// connectTypes are messages that stand for one value if Confluent's converter wrote them. It names them without their packages.
var connectTypes = map[protoreflect.Name]wellKnown{
	"VariableScaleDecimal": {opVariableDecimal, schema.String, []protoreflect.Kind{protoreflect.Int32Kind, protoreflect.BytesKind}},
	"TimeOfDay":            {opTimeOfDay, schema.String, slices.Repeat([]protoreflect.Kind{protoreflect.Int32Kind}, 4)},
}

// parameters has, by field and by key, what the converter puts in the option confluent.field_meta.
type parameters map[protoreflect.FullName]map[string]string

var (
	innermostBraces = regexp.MustCompile(`\{[^{}]*\}`)
	parameterPart   = regexp.MustCompile(`(key|value)\s*:\s*"([^"]*)"`)
)

// note reads the options as text, since the file that declares them need not be imported.
func (p parameters) note(scope protoreflect.FullName, messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		name := scope.Append(protoreflect.Name(m.GetName()))
		p.note(name, m.GetNestedType())
		for _, f := range m.GetField() {
			found := map[string]string{}
			for _, option := range f.GetOptions().GetUninterpretedOption() {
				if option.GetName()[0].GetNamePart() != "confluent.field_meta" {
					continue
				}
				for _, entry := range innermostBraces.FindAllString("{"+option.GetAggregateValue()+"}", -1) {
					parts := map[string]string{}
					for _, match := range parameterPart.FindAllStringSubmatch(entry, -1) {
						parts[match[1]] = match[2]
					}
					found[parts["key"]] = parts["value"]
				}
			}
			p[name.Append(protoreflect.Name(f.GetName()))] = found
		}
	}
}

// withMembers lets the payloads of a message be cut into its fields.
func withMembers(w *typed.Writer, root *node) *typed.Writer {
	w.Cut, w.Members = root.cut, make([]*typed.Writer, len(root.children))
	for i, n := range root.children {
		if n.op == opMessage {
			w.Members[i] = writerOf(n)
		}
	}
	return w
}

func (n *node) cut(payload []byte, parts [][]byte) bool {
	clear(parts)
	c := cursor{in: payload}
	for c.more() {
		if !c.next() {
			return false
		}
		switch i := n.numbers.find(int32(c.number)); {
		case i < 0 || c.wire != protowire.BytesType:
		case parts[i] != nil && n.children[i].op == opMessage: // The pieces of a message, joined, encode the whole.
			parts[i] = append(parts[i], c.data...)
		default:
			parts[i] = slices.Clip(c.data)
		}
	}
	return true
}
