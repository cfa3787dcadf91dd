package format

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"

	json "github.com/goccy/go-json/v2"
)

// A field is a struct field as a column or a key.
type field struct {
	name     string
	index    []int
	typ      reflect.Type
	optional bool
	indirect bool // reached through an embedded pointer
}

// fieldsOf lists the exported fields of a struct, those of embedded structs
// among them, named by the first of tags that each has.
func fieldsOf(t reflect.Type, tags ...string) ([]field, error) {
	var fields []field
	var flattened [][]int
	for _, sf := range reflect.VisibleFields(t) {
		parent := sf.Index[:len(sf.Index)-1]
		if len(parent) > 0 && !slices.ContainsFunc(flattened, func(index []int) bool { return slices.Equal(index, parent) }) {
			continue
		}
		var tag string
		for _, key := range slices.Backward(tags) {
			if value, ok := sf.Tag.Lookup(key); ok {
				tag = value
			}
		}
		name, rest, _ := strings.Cut(tag, ",")
		options := strings.Split(rest, ",")
		switch inner := pointee(sf.Type); {
		case tag == "-":
		case sf.Anonymous && name == "" && inner.Kind() == reflect.Struct && !decodesItself(inner):
			flattened = append(flattened, sf.Index)
		case sf.IsExported():
			f := field{name: name, index: sf.Index, typ: sf.Type}
			if name == "" {
				f.name = sf.Name
			}
			for i := range parent {
				f.indirect = f.indirect || t.FieldByIndex(parent[:i+1]).Type.Kind() == reflect.Pointer
			}
			f.optional = f.indirect || sf.Type.Kind() == reflect.Pointer ||
				slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
			fields = append(fields, f)
		case tag != "":
			return nil, fmt.Errorf("field %s has a tag but is not exported (start its name with a capital)", sf.Name)
		}
	}
	if len(fields) == 0 && t.NumField() > 0 {
		return nil, fmt.Errorf("%v has no exported fields (start their names with capitals)", t)
	}
	return fields, nil
}

// indexByName maps each field's name, and its folded name, to its place.
func indexByName(fields []field, fold func(string) string) (map[string]int, error) {
	places := make(map[string]int)
	for i, f := range fields {
		if j, taken := places[fold(f.name)]; taken {
			return nil, fmt.Errorf("the names %q and %q differ too little to tell apart (rename one with a tag)", fields[j].name, f.name)
		}
		places[f.name], places[fold(f.name)] = i, i
	}
	return places, nil
}

// foldColumn makes "Order ID" like "order_id" too.
func foldColumn(name string) string {
	return foldKey(strings.Join(strings.Fields(strings.TrimPrefix(name, byteOrderMark)), ""))
}

// foldKey makes "order_id" and "OrderId" alike, as the JSON library does.
func foldKey(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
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
