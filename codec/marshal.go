package codec

import (
	"bytes"
	"encoding"
	"fmt"
	"reflect"
	"time"
	"unsafe"
)

// These mirror encoding/gob's interfaces, to avoid linking that package.
type (
	gobEncoder interface{ GobEncode() ([]byte, error) }
	gobDecoder interface{ GobDecode([]byte) error }
)

// has reports whether t has I's methods, on either kind of receiver.
func has[I any](t reflect.Type) bool {
	i := reflect.TypeFor[I]()
	return t.Implements(i) || reflect.PointerTo(t).Implements(i)
}

func marshalsBinary(t reflect.Type) bool {
	return has[encoding.BinaryAppender](t) || has[encoding.BinaryMarshaler](t)
}

// marshalKind returns how t marshals itself, or "" if it does not.
func marshalKind(t reflect.Type) kind {
	switch {
	case t.Kind() == reflect.Pointer, t.Kind() == reflect.Interface, t == reflect.TypeFor[time.Time](), embedsMarshaller(t):
		return ""
	case marshalsBinary(t) && has[encoding.BinaryUnmarshaler](t):
		return kindBinary
	case has[gobEncoder](t) && has[gobDecoder](t):
		return kindGob
	}
	return ""
}

// embedsMarshaller reports whether t's marshalling methods may be promoted
// ones, which would drop its other fields. Reflection cannot tell for sure.
func embedsMarshaller(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return false
	}
	for f := range t.Fields() {
		if f.Anonymous && (marshalsBinary(f.Type) || has[gobEncoder](f.Type)) {
			return true
		}
	}
	return false
}

// A marshaller calls a type's own methods. They run on a pooled copy of the
// value, because the original may be on a stack (see hide).
type marshaller struct {
	typ   reflect.Type
	kind  kind
	cells *pool[marshalCell]
}

type marshalCell struct {
	value reflect.Value
	self  any // pointer to value
	buf   []byte
}

func newMarshaller(t reflect.Type) *marshaller {
	return &marshaller{t, marshalKind(t), newPool(func() *marshalCell {
		p := reflect.New(t)
		return &marshalCell{value: p.Elem(), self: p.Interface()}
	})}
}

func (m *marshaller) release(c *marshalCell) {
	c.value.SetZero()
	m.cells.put(c)
}

// append adds the marshalled form of the value at p to dst, framed by frame.
func (m *marshaller) append(dst []byte, p unsafe.Pointer, frame framing) ([]byte, error) {
	c := m.cells.get()
	defer m.release(c)
	c.value.Set(valueAt(m.typ, p))
	var data []byte
	var err error
	if m.kind == kindGob {
		data, err = c.self.(gobEncoder).GobEncode()
	} else if a, ok := c.self.(encoding.BinaryAppender); ok {
		data, err = a.AppendBinary(c.buf[:0])
		c.buf = data
	} else {
		data, err = c.self.(encoding.BinaryMarshaler).MarshalBinary()
	}
	switch {
	case err != nil:
		return dst, fmt.Errorf("marshal %v: %w", m.typ, err)
	case frame == escaped:
		return appendEscaped(dst, asString(data)), nil
	case frame == prefixed:
		dst = appendCount(dst, len(data))
	}
	return append(dst, data...), nil
}

// A framing is how the end of a run of bytes is marked.
type framing uint8

const (
	bare framing = iota
	prefixed
	escaped
)

// read replaces the value at p with the one that data holds.
func (m *marshaller) read(p unsafe.Pointer, data []byte) (err error) {
	c := m.cells.get()
	defer func() {
		// Many hand-written unmarshallers index their input unchecked.
		if r := recover(); r != nil {
			err = fmt.Errorf("unmarshal %v: panic: %v", m.typ, r)
		}
		m.release(c)
	}()
	own := bytes.Clone(data) // and some keep it
	if m.kind == kindGob {
		err = c.self.(gobDecoder).GobDecode(own)
	} else {
		err = c.self.(encoding.BinaryUnmarshaler).UnmarshalBinary(own)
	}
	if err != nil {
		return fmt.Errorf("unmarshal %v: %w", m.typ, err)
	}
	valueAt(m.typ, p).Set(c.value)
	return nil
}
