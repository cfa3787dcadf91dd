package format

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	json "github.com/goccy/go-json/v2"
)

// A field is a struct field as a column or a key.
type field struct {
	name      string
	index     []int
	typ       reflect.Type
	optional  bool
	exactCase bool
	indirect  bool // reached through an embedded pointer
}

// fieldsOf lists the exported fields of a struct, those of embedded structs
// among them, named by the first of tags that each has. A field hides deeper
// ones of its name.
func fieldsOf(t reflect.Type, tags ...string) ([]field, error) {
	all, err := fieldsBelow(field{}, []reflect.Type{t}, tags)
	if err != nil {
		return nil, err
	}
	fields := slices.DeleteFunc(slices.Clone(all), func(f field) bool {
		return slices.ContainsFunc(all, func(g field) bool { return g.name == f.name && len(g.index) < len(f.index) })
	})
	if len(fields) == 0 && t.NumField() > 0 {
		return nil, fmt.Errorf("%v has no exported fields (start their names with capitals)", t)
	}
	return fields, nil
}

// fieldsBelow lists the fields of the last of path, a chain of embedded structs.
func fieldsBelow(parent field, path []reflect.Type, tags []string) (fields []field, _ error) {
	for sf := range path[len(path)-1].Fields() {
		var tag string
		for _, key := range slices.Backward(tags) {
			if value, ok := sf.Tag.Lookup(key); ok {
				tag = value
			}
		}
		name, rest, _ := strings.Cut(tag, ",")
		options := strings.Split(rest, ",")
		f := field{name: name, index: slices.Concat(parent.index, sf.Index), typ: sf.Type, indirect: parent.indirect}
		isPointer := sf.Type.Kind() == reflect.Pointer
		embed := slices.Contains(options, "embed")
		switch inner := pointee(sf.Type); {
		case tag == "-":
		case (embed || sf.Anonymous && name == "") && inner.Kind() == reflect.Struct && !decodesItself(inner):
			if slices.Contains(path, inner) {
				continue
			}
			f.indirect = f.indirect || isPointer
			below, err := fieldsBelow(f, append(path, inner), tags)
			if err != nil {
				return nil, err
			}
			fields = append(fields, below...)
		case embed:
			return nil, fmt.Errorf("field %s is tagged embed but is not a plain struct (remove that option)", sf.Name)
		case sf.IsExported():
			if name == "" {
				f.name = sf.Name
			}
			f.optional = f.indirect || isPointer || slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
			f.exactCase = slices.Contains(options, "case:strict")
			fields = append(fields, f)
		case tag != "":
			return nil, fmt.Errorf("field %s has a tag but is not exported (start its name with a capital)", sf.Name)
		}
	}
	return fields, nil
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func decodesItself(t reflect.Type) bool {
	return implements[encoding.TextUnmarshaler](t) || implements[json.Unmarshaler](t) || implements[json.UnmarshalerFrom](t)
}

func encodesItself(t reflect.Type) bool {
	return implements[encoding.TextMarshaler](t) || implements[json.Marshaler](t) || implements[json.MarshalerTo](t)
}
