package traces

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// line is a span as it is printed and stored.
type line struct {
	Name  *string `json:"span"`
	Scope string  `json:"scope"`
	positionLine
	Millis     int64            `json:"ms"`
	Start      time.Time        `json:"start,omitzero"`
	End        time.Time        `json:"end,omitzero"`
	Failure    string           `json:"failure,omitempty"`
	Attributes map[string]Value `json:"attributes"`
	Children   []line           `json:"children,omitempty"`
}

// MarshalJSON writes the span as one line with the keys span, scope, ms and
// attributes, and where set start and end (RFC 3339, UTC), failure and children.
// A [Position] adds traceId, spanId, and where set parentSpanId, traceState, kind and links.
func (s Span) MarshalJSON() ([]byte, error) { return marshal(s.line()) }

// UnmarshalJSON reads what MarshalJSON writes; attributes come sorted by key.
// A line without times gives a zero Start and the right [Span.Duration].
func (s *Span) UnmarshalJSON(data []byte) error {
	var l *line
	if err := json.Unmarshal(data, &l); err != nil {
		return fmt.Errorf("read span: %w", err)
	}
	if l == nil { // null changes nothing, by the convention of encoding/json
		return nil
	}
	span, err := l.span()
	if err == nil {
		*s = span
	}
	return err
}

func (s Span) line() line {
	l := line{
		Name: &s.Name, Scope: s.Scope, Failure: s.Failure, positionLine: s.Position.line(),
		Attributes: make(map[string]Value, len(s.Attributes)),
	}
	if !s.End.IsZero() {
		l.Millis = s.Duration().Milliseconds()
	}
	if !s.Start.IsZero() {
		l.Start, l.End = s.Start.UTC(), s.End.UTC()
	}
	for _, a := range s.Attributes {
		l.Attributes[a.Key] = a.Value
	}
	for _, child := range s.Children {
		l.Children = append(l.Children, child.line())
	}
	return l
}

func (l line) span() (Span, error) {
	if l.Name == nil {
		return Span{}, errors.New(`read span: the object has no "span" key, so it is not a span`)
	}
	s := Span{Name: *l.Name, Scope: l.Scope, Start: l.Start, End: l.End, Failure: l.Failure}
	var err error
	if s.Position, err = l.position(); err != nil {
		return Span{}, fmt.Errorf("read span %q: %w", s.Name, err)
	}
	if s.End.IsZero() {
		s.End = s.Start.Add(time.Duration(l.Millis) * time.Millisecond)
	}
	for _, key := range slices.Sorted(maps.Keys(l.Attributes)) {
		s.Attributes = append(s.Attributes, Attribute{key, l.Attributes[key]})
	}
	for _, c := range l.Children {
		child, err := c.span()
		if err != nil {
			return Span{}, err
		}
		s.Children = append(s.Children, child)
	}
	return s, nil
}

// floatMarks tell a float from an integer in JSON.
const floatMarks = ".eE"

// MarshalJSON writes a float with a point or an exponent, so that it is read
// back as a float. JSON has no NaN or infinity: those become strings.
func (v Value) MarshalJSON() ([]byte, error) {
	text := v.String()
	switch {
	case v.kind == intKind:
		return []byte(text), nil
	case v.kind != floatKind || math.IsNaN(v.float) || math.IsInf(v.float, 0):
		return marshal(text)
	case strings.ContainsAny(text, floatMarks):
		return []byte(text), nil
	}
	return []byte(text + ".0"), nil
}

// UnmarshalJSON reads a string or a number.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	var read Value
	switch {
	case bytes.HasPrefix(data, []byte(`"`)):
		read.kind = textKind
		err = json.Unmarshal(data, &read.text)
	case bytes.ContainsAny(data, floatMarks):
		read.kind = floatKind
		read.float, err = strconv.ParseFloat(string(data), 64)
	default:
		read.kind = intKind
		read.integer, err = strconv.ParseInt(string(data), 10, 64)
	}
	if err != nil {
		return fmt.Errorf("attribute value %.40s is not a string or a 64-bit number", data)
	}
	*v = read
	return nil
}

// marshal is json.Marshal without the HTML escapes, which would hide keys such
// as <job_name> from grep.
func marshal[T line | string](v T) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), err
}
