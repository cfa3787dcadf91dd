// Package traces carries spans from a job to its reporters.
//
// A [Span] is finished work, such as one checkpoint, handed over whole. A
// [Dispatcher] gives it to every [Reporter] of the job, each on its own
// goroutine, so a slow, failing or panicking reporter stalls neither the job
// nor the other reporters. Spans that are lost are counted.
package traces

import (
	"slices"
	"time"
)

// A Span is a finished piece of work and the tree of work beneath it.
type Span struct {
	// Scope names the component that made the span, Name the kind of work.
	Scope, Name string
	// Start defaults to the moment the span is added, End to Start.
	Start, End time.Time
	// Attributes describe the work. Of two with one key, the later counts.
	Attributes []Attribute
	// Failure says why the work failed. It is empty on success.
	Failure  string
	Children []Span
	// Position is set on the spans of traced records.
	Position Position
}

// Duration returns how long the work took.
func (s Span) Duration() time.Duration { return s.End.Sub(s.Start) }

// Text returns the attribute with this key, if there is one and it is a string.
func (s Span) Text(key string) (string, bool) { return s.value(key).Text() }

// Int returns the attribute with this key, if there is one and it is an integer.
func (s Span) Int(key string) (int64, bool) { return s.value(key).Int() }

// Float returns the attribute with this key, if there is one and it is a float.
func (s Span) Float(key string) (float64, bool) { return s.value(key).Float() }

func (s Span) value(key string) Value {
	for _, a := range slices.Backward(s.Attributes) {
		if a.Key == key {
			return a.Value
		}
	}
	return Value{}
}

// edited returns a copy that shares no memory with s, with edit applied to
// every span of the tree.
func (s Span) edited(edit func(*Span)) Span {
	s.Attributes = slices.Clone(s.Attributes)
	s.Children = slices.Clone(s.Children)
	s.Position.Links = slices.Clone(s.Position.Links)
	for i, child := range s.Children {
		s.Children[i] = child.edited(edit)
	}
	edit(&s)
	return s
}

// fillTimes sets unset times, and never lets a span end before it starts.
func (s *Span) fillTimes(now time.Time) {
	if s.Start.IsZero() {
		s.Start = now
		if !s.End.IsZero() && s.End.Before(now) {
			s.Start = s.End
		}
	}
	if s.End.Before(s.Start) {
		s.End = s.Start
	}
}
