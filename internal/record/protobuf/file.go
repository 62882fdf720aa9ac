package protobuf

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
)

// mainFile stands for the name of a schema, which the registry does not keep.
const mainFile = "<schema>"

// scope is a file or a message, with the messages declared in it.
type scope struct {
	nested []*scope
	// writer maps the message when a record first uses it. It is nil for a file.
	writer func() (*typed.Writer, error)
}

var errIndex = errors.New("the message indexes after the schema ID name no message of that schema")

// Select follows the path of message indexes at the start of body.
func (s *scope) Select(body []byte) (*typed.Writer, []byte, error) {
	length, size := binary.Varint(body)
	if size <= 0 || length < 0 || len(s.nested) == 0 {
		return nil, nil, errIndex
	}
	body = body[size:]
	if length == 0 { // Short for the path [0].
		s = s.nested[0]
	}
	for range length {
		index, size := binary.Varint(body)
		if size <= 0 || uint64(index) >= uint64(len(s.nested)) {
			return nil, nil, errIndex
		}
		s, body = s.nested[index], body[size:]
	}
	w, err := s.writer()
	return w, body, err
}

func compile(source registry.Source, bounds typed.Bounds) (typed.Schema, error) {
	if source.Type != sr.TypeProtobuf {
		return nil, fmt.Errorf("it is %s, not Protobuf; check the format setting", source.Type)
	}
	texts := map[string]string{mainFile: source.Text}
	for _, imported := range source.Imports {
		texts[imported.Name] = imported.Text
	}
	var declared []*descriptorpb.DescriptorProto
	found := parameters{}
	resolve := func(name string) (protocompile.SearchResult, error) {
		text, ok := texts[name]
		if !ok {
			return builtin(name)
		}
		file, err := parse(name, text)
		if err != nil {
			return protocompile.SearchResult{}, err
		}
		if name == mainFile {
			declared = written(file.GetMessageType())
			found.note(protoreflect.FullName(file.GetPackage()), file.GetMessageType())
		}
		markMapEntries(file.GetMessageType())
		dropOptions(file.ProtoReflect())
		return protocompile.SearchResult{Proto: file}, nil
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(resolve))}
	// Compiling does no I/O, and a cancellation must not be remembered as a fault of the schema.
	files, err := compiler.Compile(context.Background(), mainFile)
	if err != nil {
		return nil, err
	}
	return &scope{nested: scopes(declared, files[0].Messages(), builder{bounds: bounds, parameters: found})}, nil
}

// parse leaves out the checks that would refuse what markMapEntries accepts.
func parse(name, text string) (*descriptorpb.FileDescriptorProto, error) {
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(name, strings.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	result, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return nil, err
	}
	return result.FileDescriptorProto(), nil
}

// written outlines the messages that the text spells out. The registry counts
// only these, and not the entry types that the parser adds for map fields.
func written(messages []*descriptorpb.DescriptorProto) (outline []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		if !m.GetOptions().GetMapEntry() {
			outline = append(outline, &descriptorpb.DescriptorProto{Name: m.Name, NestedType: written(m.GetNestedType())})
		}
	}
	return outline
}

// markMapEntries accepts maps written as "option map_entry = true", which is
// how a registry prints a schema that it was given as a descriptor.
func markMapEntries(messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		markMapEntries(m.GetNestedType())
		for i, option := range m.GetOptions().GetUninterpretedOption() {
			if name := option.GetName()[0]; name.GetNamePart() == "map_entry" && !name.GetIsExtension() {
				m.Options.MapEntry = new(option.GetIdentifierValue() == "true")
				m.Options.UninterpretedOption = slices.Delete(m.Options.UninterpretedOption, i, i+1)
				break
			}
		}
	}
}

// readingOptions are those that decide how a message is read, or whether its schema compiles.
var readingOptions = []string{"features", "allow_alias", "message_set_wire_format"}

// dropOptions removes every other option from a descriptor. The registry does not check
// them, and Kafka Connect sets confluent.field_meta without importing the file that declares it.
func dropOptions(descriptor protoreflect.Message) {
	for field, value := range descriptor.Range {
		switch {
		case field.Message() == nil:
		case field.Name() == "uninterpreted_option":
			options, kept := value.List(), 0
			for i := range options.Len() {
				name := options.Get(i).Message().Interface().(*descriptorpb.UninterpretedOption).GetName()
				isCustom := slices.ContainsFunc(name, (*descriptorpb.UninterpretedOption_NamePart).GetIsExtension)
				if !isCustom && slices.Contains(readingOptions, name[0].GetNamePart()) {
					options.Set(kept, options.Get(i))
					kept++
				}
			}
			options.Truncate(kept)
		case field.IsList():
			for i := range value.List().Len() {
				dropOptions(value.List().Get(i).Message())
			}
		default:
			dropOptions(value.Message())
		}
	}
}

func scopes(outline []*descriptorpb.DescriptorProto, linked protoreflect.MessageDescriptors, b builder) []*scope {
	nested := make([]*scope, len(outline))
	for i, m := range outline {
		message := linked.ByName(protoreflect.Name(m.GetName()))
		nested[i] = &scope{
			nested: scopes(m.GetNestedType(), message.Messages(), b),
			writer: sync.OnceValues(func() (*typed.Writer, error) { return b.newWriter(message) }),
		}
	}
	return nested
}
