package format

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"sync"

	"github.com/goccy/go-json/jsontext"
)

// A shape says which parts of a JSON value must be present.
//
// The check has two steps. A missing key leaves a zero behind, so a decoded
// value without a zero in a required place needs no more. Only otherwise is
// the text read again, to tell a written zero from a missing one.
type shape struct {
	nullable bool
	kind     reflect.Kind // Invalid for a type that decodes itself
	elem     *shape       // of a pointer, slice, array or map
	members  []member     // of a struct
	places   map[string]int
}

type member struct {
	field
	shape *shape
}

type shapeBuilder struct {
	shapes       map[reflect.Type]*shape // closes the loop of a recursive type
	sawInterface bool
}

func (b *shapeBuilder) shapeOf(t reflect.Type) (*shape, error) {
	if s := b.shapes[t]; s != nil {
		return s, nil
	}
	s := new(shape)
	b.shapes[t] = s
	if decodesItself(t) {
		// Null is such a type's own business, unless it only knows text.
		s.nullable = !implements[encoding.TextUnmarshaler](t) || t.Kind() == reflect.Slice
		return s, nil
	}
	var err error
	switch s.kind = t.Kind(); s.kind {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		err = fmt.Errorf("JSON cannot hold a %v (leave it out with the tag `json:\"-\"`)", t)
	case reflect.Interface:
		s.nullable, b.sawInterface = true, true
		if t.NumMethod() > 0 {
			err = fmt.Errorf("JSON cannot tell which type to make for the interface %v (use a concrete type)", t)
		}
	case reflect.Map:
		if key := reflect.Zero(t.Key()); key.Kind() != reflect.String && !isNumber(key) && !decodesItself(t.Key()) {
			return nil, fmt.Errorf("a JSON key cannot be a %v (use text or a number)", t.Key())
		}
		fallthrough
	case reflect.Pointer, reflect.Slice, reflect.Array:
		s.nullable = s.kind != reflect.Array
		s.elem, err = b.shapeOf(t.Elem())
	case reflect.Struct:
		err = b.addMembers(s, t)
	}
	return s, err
}

func (b *shapeBuilder) addMembers(s *shape, t reflect.Type) error {
	fields, err := fieldsOf(t, "json")
	if err != nil {
		return err
	}
	for _, f := range fields {
		inner, err := b.shapeOf(f.typ)
		if err != nil {
			return fmt.Errorf("field %s: %w", f.name, err)
		}
		s.members = append(s.members, member{f, inner})
	}
	s.places, err = indexByName(fields, foldKey)
	return err
}

// filled reports whether v alone proves that nothing required was missing or null.
func (s *shape) filled(v reflect.Value) bool {
	switch s.kind {
	case reflect.Struct:
		for i := range s.members {
			m := &s.members[i]
			inner, err := v.FieldByIndexErr(m.index)
			composite := m.shape.elem != nil || m.shape.members != nil
			switch {
			case err != nil, m.optional && !composite:
			case inner.IsZero():
				// An optional struct may have been given, with all its keys misspelt.
				if !m.optional || m.shape.kind == reflect.Struct {
					return false
				}
			case composite && !m.shape.filled(inner):
				return false
			}
		}
		return true
	case reflect.Pointer:
		return v.IsNil() || s.elem.elem == nil && s.elem.members == nil || s.elem.filled(v.Elem())
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			if !s.elem.filled(v.Index(i)) {
				return false
			}
		}
		return true
	case reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			if !s.elem.filled(entry.Value()) {
				return false
			}
		}
		return true
	}
	return s.nullable || !v.IsZero()
}

type tokenizer struct {
	input bytes.Buffer
	dec   jsontext.Decoder
}

var tokenizers = sync.Pool{New: func() any { return new(tokenizer) }}

// verify reports what is missing from data, which is valid JSON for the shape's type.
func (s *shape) verify(data []byte) error {
	t := tokenizers.Get().(*tokenizer)
	defer tokenizers.Put(t)
	t.input.Reset()
	t.input.Write(data)
	t.dec.Reset(&t.input, jsontext.AllowDuplicateNames(true)) // checked already
	return s.walk(&t.dec, false)
}

const optionalHint = "if it is optional, make the field a pointer or tag it omitempty"

func (s *shape) walk(dec *jsontext.Decoder, optional bool) error {
	kind := dec.PeekKind()
	if s.kind == reflect.Pointer && kind != 'n' {
		return s.elem.walk(dec, false)
	}
	if kind != '{' && kind != '[' || s.elem == nil && s.members == nil {
		if err := dec.SkipValue(); err != nil || kind != 'n' || optional || s.nullable {
			return err
		}
		return fmt.Errorf("%s is null (%s)", place(dec), optionalHint)
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	if s.kind == reflect.Struct {
		return s.walkMembers(dec)
	}
	for next := dec.PeekKind(); next != '}' && next != ']'; next = dec.PeekKind() {
		if kind == '{' {
			if err := dec.SkipValue(); err != nil {
				return err
			}
		}
		if err := s.elem.walk(dec, false); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

func (s *shape) walkMembers(dec *jsontext.Decoder) error {
	seen := append(make([]bool, 0, 64), make([]bool, len(s.members))...)
	var unknown []string
	for dec.PeekKind() != '}' {
		quotedKey, err := dec.ReadValue()
		if err != nil {
			return err
		}
		i, known := s.places[string(quotedKey[1:len(quotedKey)-1])]
		if !known {
			key, _ := jsontext.AppendUnquote(nil, quotedKey) // ReadValue has checked it
			i, known = s.places[foldKey(string(key))]
			if !known && len(unknown) < 8 {
				unknown = append(unknown, string(key))
			}
		}
		if known {
			seen[i] = true
			err = s.members[i].shape.walk(dec, s.members[i].optional)
		} else {
			err = dec.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	for i := range s.members {
		if m := &s.members[i]; !seen[i] && !m.optional {
			others := ""
			if unknown != nil {
				others = fmt.Sprintf(" but has the unknown keys %.40q", unknown)
			}
			return fmt.Errorf("%s lacks the key %q%s (%s)", place(dec), m.name, others, optionalHint)
		}
	}
	return nil
}

// place names the value that dec has just read.
func place(dec *jsontext.Decoder) string {
	if pointer := dec.StackPointer(); pointer != "" {
		return fmt.Sprintf("%.200q", string(pointer))
	}
	return "the record"
}
