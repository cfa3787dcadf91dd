package traces

import (
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/trace"
)

// A Position places a span in a distributed trace. It is zero for a span that
// starts a trace of its own and carries its children with it.
type Position struct {
	Self, Parent trace.SpanContext
	Links        []trace.SpanContext
	Kind         trace.SpanKind
}

// positionLine is a position as it is printed and stored, with the keys of OTLP.
type positionLine struct {
	spanIDs
	Parent string    `json:"parentSpanId,omitempty"`
	State  string    `json:"traceState,omitempty"`
	Kind   string    `json:"kind,omitempty"`
	Links  []spanIDs `json:"links,omitempty"`
}

type spanIDs struct {
	Trace string `json:"traceId,omitempty"`
	Span  string `json:"spanId,omitempty"`
}

func idsOf(c trace.SpanContext) spanIDs { return spanIDs{c.TraceID().String(), c.SpanID().String()} }

func (p Position) line() positionLine {
	if !p.Self.IsValid() {
		return positionLine{}
	}
	l := positionLine{spanIDs: idsOf(p.Self), State: p.Self.TraceState().String(), Kind: p.Kind.String()}
	if p.Parent.IsValid() {
		l.Parent = p.Parent.SpanID().String()
	}
	for _, link := range p.Links {
		if link.IsValid() {
			l.Links = append(l.Links, idsOf(link))
		}
	}
	return l
}

func (l positionLine) position() (p Position, err error) {
	if l.spanIDs == (spanIDs{}) {
		return p, nil
	}
	read := func(ids spanIDs) trace.SpanContext {
		traceID, badTrace := trace.TraceIDFromHex(ids.Trace)
		spanID, badSpan := trace.SpanIDFromHex(ids.Span)
		if bad := errors.Join(badTrace, badSpan); bad != nil {
			err = fmt.Errorf("trace %.40q, span %.40q: %w", ids.Trace, ids.Span, bad)
		}
		return trace.NewSpanContext(trace.SpanContextConfig{TraceID: traceID, SpanID: spanID, TraceFlags: trace.FlagsSampled})
	}
	state, _ := trace.ParseTraceState(l.State) // as in a header, a bad one does not spoil the ids
	p.Self = read(l.spanIDs).WithTraceState(state)
	if l.Parent != "" {
		p.Parent = read(spanIDs{l.Trace, l.Parent})
	}
	for _, link := range l.Links {
		p.Links = append(p.Links, read(link))
	}
	for kind := trace.SpanKindInternal; kind <= trace.SpanKindConsumer; kind++ {
		if kind.String() == l.Kind {
			p.Kind = kind
		}
	}
	return p, err
}
