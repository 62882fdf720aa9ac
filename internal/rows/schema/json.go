package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

type fieldJSON struct {
	Name     string                     `json:"name"`
	Type     json.RawMessage            `json:"type"`
	Nullable *bool                      `json:"nullable"`
	Metadata map[string]json.RawMessage `json:"metadata"`
}

type nestedJSON struct {
	Type              string  `json:"type"`
	Fields            []Field `json:"fields,omitempty"`
	ElementType       *Type   `json:"elementType,omitempty"`
	ContainsNull      *bool   `json:"containsNull,omitempty"`
	KeyType           *Type   `json:"keyType,omitempty"`
	ValueType         *Type   `json:"valueType,omitempty"`
	ValueContainsNull *bool   `json:"valueContainsNull,omitempty"`
}

// Parse reads Delta's schema JSON. Where it does not say, a field is nullable.
func Parse(text []byte) (*Schema, error) {
	var root Type
	if err := json.Unmarshal(text, &root); err != nil {
		return nil, err
	}
	if root.Kind != Struct {
		return nil, errors.New(`a schema has the form {"type":"struct","fields":[…]}`)
	}
	return New(root.Fields)
}

// MarshalJSON writes Delta's schema JSON.
func (s *Schema) MarshalJSON() ([]byte, error) { return s.Root.Type.MarshalJSON() }

// MarshalJSON implements [json.Marshaler].
func (f Field) MarshalJSON() ([]byte, error) {
	typ, err := f.Type.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if f.Metadata == nil {
		f.Metadata = map[string]json.RawMessage{}
	}
	return json.Marshal(fieldJSON{f.Name, typ, &f.Nullable, f.Metadata})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (f *Field) UnmarshalJSON(text []byte) error {
	var in fieldJSON
	if err := json.Unmarshal(text, &in); err != nil {
		return err
	}
	*f = Field{Name: in.Name, Nullable: unlessFalse(in.Nullable), Metadata: in.Metadata}
	if in.Type == nil {
		return fmt.Errorf("column %q has no type", in.Name)
	}
	if err := f.Type.UnmarshalJSON(in.Type); err != nil {
		return fmt.Errorf("column %q: %w", in.Name, err)
	}
	return nil
}

// MarshalJSON implements [json.Marshaler].
func (t Type) MarshalJSON() ([]byte, error) {
	out := nestedJSON{Type: t.Kind.String()}
	switch t.Kind {
	case Struct:
		out.Fields = t.Fields
	case Array:
		out.ElementType, out.ContainsNull = &t.Fields[0].Type, &t.Fields[0].Nullable
	case Map:
		out.KeyType = &t.Fields[0].Type
		out.ValueType, out.ValueContainsNull = &t.Fields[1].Type, &t.Fields[1].Nullable
	default:
		return json.Marshal(t.String())
	}
	return json.Marshal(out)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Type) UnmarshalJSON(text []byte) (err error) {
	var name string
	if json.Unmarshal(text, &name) == nil {
		*t, err = ParsePrimitive(name)
		return err
	}
	var in nestedJSON
	if err := json.Unmarshal(text, &in); err != nil {
		return err
	}
	switch {
	case in.Type == "struct":
		*t = Type{Kind: Struct, Fields: in.Fields}
	case in.Type == "array" && in.ElementType != nil:
		*t = ArrayOf(*in.ElementType, unlessFalse(in.ContainsNull))
	case in.Type == "map" && in.KeyType != nil && in.ValueType != nil:
		*t = MapOf(*in.KeyType, *in.ValueType, unlessFalse(in.ValueContainsNull))
	default:
		return fmt.Errorf("type %q is not a struct with fields, an array with an elementType, or a map with a keyType and a valueType", cmp.Or(in.Type, "{}"))
	}
	return nil
}

// ParsePrimitive reads the name of a primitive type, such as long or decimal(9,2).
func ParsePrimitive(name string) (Type, error) {
	t := Type{Kind: Decimal}
	if _, err := fmt.Sscanf(name, "decimal(%d,%d)", &t.Precision, &t.Scale); err == nil {
		if t.Precision < 1 || t.Precision > MaxDecimalDigits || t.Scale < 0 || t.Scale > t.Precision {
			return Type{}, fmt.Errorf("%q needs a precision from 1 to %d and a scale from 0 to the precision", name, MaxDecimalDigits)
		}
		return t, nil
	}
	primitives := slices.Clone(kindNames[Boolean:Struct])
	if i := slices.Index(primitives, name); i >= 0 && Boolean+Kind(i) != Decimal {
		return Type{Kind: Boolean + Kind(i)}, nil
	}
	primitives[Decimal-Boolean] = "decimal(P,S)"
	return Type{}, fmt.Errorf("type %q is not one of %s", name, strings.Join(primitives, ", "))
}

func unlessFalse(flag *bool) bool { return flag == nil || *flag }
