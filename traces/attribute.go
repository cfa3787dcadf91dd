package traces

import (
	"log/slog"
	"strconv"
)

// An Attribute is a named fact about a span.
type Attribute struct {
	Key   string
	Value Value
}

// String returns an attribute that holds text.
func String(key, v string) Attribute { return Attribute{key, Value{kind: textKind, text: v}} }

// Int returns an attribute that holds an integer.
func Int(key string, v int64) Attribute { return Attribute{key, Value{kind: intKind, integer: v}} }

// Float returns an attribute that holds a floating-point number.
func Float(key string, v float64) Attribute { return Attribute{key, Value{kind: floatKind, float: v}} }

// A Value is a string, an int64 or a float64. The zero Value is none of them,
// and is reported as an empty string.
type Value struct {
	kind    kind
	text    string
	integer int64
	float   float64
}

type kind uint8

const (
	textKind kind = iota + 1
	intKind
	floatKind
)

// Text returns the value, if it is a string.
func (v Value) Text() (string, bool) { return v.text, v.kind == textKind }

// Int returns the value, if it is an integer.
func (v Value) Int() (int64, bool) { return v.integer, v.kind == intKind }

// Float returns the value, if it is a float.
func (v Value) Float() (float64, bool) { return v.float, v.kind == floatKind }

// String formats a value of any type.
func (v Value) String() string {
	switch v.kind {
	case intKind:
		return strconv.FormatInt(v.integer, 10)
	case floatKind:
		return strconv.FormatFloat(v.float, 'g', -1, 64)
	}
	return v.text
}

// LogValue keeps the value's type in a structured log.
func (v Value) LogValue() slog.Value {
	switch v.kind {
	case intKind:
		return slog.Int64Value(v.integer)
	case floatKind:
		return slog.Float64Value(v.float)
	}
	return slog.StringValue(v.text)
}
