package lineage

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
)

// maxDepth bounds a schema, which types that refer to each other would blow up.
const maxDepth = 5

type field struct {
	Name   string  `json:"name"`
	Type   string  `json:"type"`
	Fields []field `json:"fields,omitempty"`
}

// schemaOf lists a record's fields. One that is no struct has a single field, value.
func schemaOf(record reflect.Type) []field {
	f := describe("value", record, nil)
	if f.Type == "struct" {
		return f.Fields
	}
	return []field{f}
}

// describe gives a list or a map the fields of its elements. path holds the types around t.
func describe(name string, t reflect.Type, path []reflect.Type) field {
	f := field{Name: name, Type: t.Kind().String()}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Time]():
		f.Type = "timestamp"
	case slices.Contains(path, t):
	case kind == reflect.Pointer:
		return describe(name, t.Elem(), append(path, t))
	case implements[json.Marshaler](t):
		f.Type = "json"
	case implements[encoding.TextMarshaler](t):
		f.Type = "string"
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		f.Type = "bytes"
	case kind == reflect.Slice || kind == reflect.Array:
		element := describe(name, t.Elem(), append(path, t))
		f.Type, f.Fields = "array<"+element.Type+">", element.Fields
	case kind == reflect.Map:
		element := describe(name, t.Elem(), append(path, t))
		f.Type, f.Fields = "map<"+describe(name, t.Key(), append(path, t)).Type+","+element.Type+">", element.Fields
	case kind == reflect.Struct && structsIn(path) < maxDepth:
		f.Fields = fieldsOf(t, append(path, t))
	}
	return f
}

// fieldsOf names fields by their tags, as the formats do, and flattens embedded structs.
func fieldsOf(t reflect.Type, path []reflect.Type) (fields []field) {
	var promoted []field
	for sf := range t.Fields() {
		tag := cmp.Or(sf.Tag.Get("json"), sf.Tag.Get("csv"))
		if tag == "-" || !sf.IsExported() && !sf.Anonymous {
			continue
		}
		name, _, _ := strings.Cut(tag, ",")
		if f := describe(cmp.Or(name, sf.Name), sf.Type, path); sf.Anonymous && name == "" && f.Type == "struct" {
			promoted = append(promoted, f.Fields...)
		} else if sf.IsExported() {
			fields = append(fields, f)
		}
	}
	for _, p := range promoted {
		if !slices.ContainsFunc(fields, func(f field) bool { return f.Name == p.Name }) {
			fields = append(fields, p)
		}
	}
	return fields
}

func structsIn(path []reflect.Type) (n int) {
	for _, t := range path {
		if t.Kind() == reflect.Struct {
			n++
		}
	}
	return n
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}
