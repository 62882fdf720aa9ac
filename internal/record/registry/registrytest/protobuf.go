package registrytest

import (
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// Message compiles a Protobuf schema and returns its first message.
func Message(tb testing.TB, text string) protoreflect.MessageDescriptor {
	tb.Helper()
	source := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"test.proto": text})}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(source)}
	files, err := compiler.Compile(tb.Context(), "test.proto")
	if err != nil {
		tb.Fatal(err)
	}
	return files[0].Messages().Get(0)
}

// Protobuf returns the record of a schema's first message, given as JSON.
func (id ID) Protobuf(tb testing.TB, message protoreflect.MessageDescriptor, text string) []byte {
	tb.Helper()
	m := dynamicpb.NewMessage(message)
	if err := protojson.Unmarshal([]byte(text), m); err != nil {
		tb.Fatal(err)
	}
	record, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(id.Frame(0), m)
	if err != nil {
		tb.Fatal(err)
	}
	return record
}
