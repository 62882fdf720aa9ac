package connect

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"unicode/utf8"

	"github.com/qbeast-ingest/qbeast-ingest/internal/record/decode"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/json"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/registry"
	"github.com/qbeast-ingest/qbeast-ingest/internal/record/typed"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/scalar"
)

// BareField is the one field of the object that stands for a key which is a single value.
const BareField = "value"

var (
	errNoKey     = errors.New("the record has no key")
	errBinaryKey = errors.New("it is neither text nor framed for the schema registry of this format; to key by its bytes, list binary_key in kafka_columns, and kafka_binary_key in key.columns")
)

// Opener finds the objects in records. What it returns is valid until its next call. It is not safe for concurrent use.
type Opener struct {
	// registered is nil if the format is JSON.
	registered   *typed.Format
	options      decode.Options
	keys, values descriptions

	// names are those of the last key, and named its writer if that is from the registry.
	names [][]byte
	named *typed.Writer
	bare  []byte
	// fields are those of the last value, and cut its writer if that is from the registry.
	fields []Field
	parts  [][]byte
	cut    *typed.Writer
	// printing is for the writer of the last object that became JSON.
	printing *printing
}

// NewOpener returns one for records of a format.
func NewOpener(format decode.Format) *Opener {
	registered, _ := format.(*typed.Format)
	return &Opener{registered: registered, options: format.Options().WithDefaults()}
}

// Key returns a record's key, and the names of its fields. Whatever the format of the values, a key may be JSON or plain text.
func (o *Opener) Key(topic string, key []byte) (_ Object, names [][]byte, _ error) {
	text := registry.Unframed(key)
	isFramed := len(text) < len(key)
	switch {
	case key == nil:
		return Object{}, nil, errNoKey
	case isBinaryInteger(key):
		return Object{}, nil, errBinaryKey
	case isFramed && o.registered != nil:
		w, data, err := o.registered.OpenKey(topic, key)
		if err != nil {
			return Object{}, nil, err
		}
		return Object{w, data}, o.namesOf(w), nil
	case isObject(text):
		return o.jsonKey(text)
	case isFramed && !stdjson.Valid(text), !utf8.Valid(text):
		return Object{}, nil, errBinaryKey
	case bytes.HasPrefix(text, []byte{'"'}) && stdjson.Valid(text):
		return o.bareKey(nil, text)
	default:
		return o.bareKey(nil, []byte(scalar.String(string(text)).JSON()))
	}
}

// isBinaryInteger knows the small numbers of Kafka's IntegerSerializer and LongSerializer. They could pass
// for text, or for JSON in a frame, and so for another row's key. No registry gives a schema the ID zero.
func isBinaryInteger(key []byte) bool {
	return len(key) == 4 && key[0] == 0 || len(key) == 8 && bytes.HasPrefix(key, []byte{0, 0, 0, 0, 0})
}

func isObject(text []byte) bool {
	return len(text) > 0 && (text[0] == '{' || text[0] <= ' ' && bytes.HasPrefix(bytes.TrimSpace(text), []byte{'{'}))
}

func (o *Opener) jsonKey(text []byte) (Object, [][]byte, error) {
	members, err := o.keys.cutter.Members(text)
	var w *typed.Writer
	if description, payload, ok := unwrap(members); ok {
		w, err = o.keys.writer(description, o.options)
		switch text = payload; {
		case err != nil:
			return Object{}, nil, err
		case !isObject(text):
			return o.bareKey(w, text)
		}
		members, err = o.keys.cutter.Members(text)
	}
	o.names, o.named = o.names[:0], nil
	for _, m := range members {
		o.names = append(o.names, m.Name)
	}
	return Object{w, text}, o.names, err
}

// unwrap takes apart what Connect's JSON converter writes when its schemas are turned on.
func unwrap(members []json.Member) (schema, payload []byte, ok bool) {
	if len(members) != 2 {
		return nil, nil, false
	}
	first, second := members[0], members[1]
	if string(first.Name) == "payload" {
		first, second = second, first
	}
	ok = string(first.Name) == "schema" && string(second.Name) == "payload" && (isObject(first.Value) || isNull(first.Value))
	return first.Value, second.Value, ok
}

func isNull(value []byte) bool { return string(value) == "null" }

// IsBare reports whether a key with those names stands for a single value.
func IsBare(names [][]byte) bool { return len(names) == 1 && string(names[0]) == BareField }

var bareNames = [][]byte{[]byte(BareField)}

func (o *Opener) bareKey(w *typed.Writer, value []byte) (Object, [][]byte, error) {
	o.bare = append(append(append(o.bare[:0], `{"`+BareField+`":`...), value...), '}')
	return Object{w, o.bare}, bareNames, nil
}

func (o *Opener) namesOf(w *typed.Writer) [][]byte {
	if o.named != w {
		o.names, o.named = o.names[:0], w
		for _, f := range w.Root.Fields {
			o.names = append(o.names, []byte(f.Name))
		}
	}
	return o.names
}
