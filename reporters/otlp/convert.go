package otlp

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir-stream/weir/traces"
)

// appendTree appends s and its descendants. Unless s has a position of its own,
// it goes beneath parent, or without one begins a trace.
func appendTree(out []sdktrace.ReadOnlySpan, service *resource.Resource, parent trace.SpanContext, s traces.Span) []sdktrace.ReadOnlySpan {
	p := s.Position
	if !p.Self.IsValid() {
		if !p.Parent.IsValid() {
			p.Parent = parent
		}
		p.Self = beneath(p.Parent)
	}
	// A stub is the SDK's only way to a span with given ids, and knows no sampler or limit.
	span := tracetest.SpanStub{
		Name: validText(s.Name), StartTime: s.Start, EndTime: s.End, Attributes: keyValues(s.Attributes),
		SpanContext: p.Self, Parent: p.Parent, SpanKind: trace.ValidateSpanKind(p.Kind),
		Resource: service, InstrumentationScope: instrumentation.Scope{Name: validText(cmp.Or(s.Scope, "weir"))},
	}
	for _, link := range p.Links {
		span.Links = append(span.Links, sdktrace.Link{SpanContext: link})
	}
	if s.Failure != "" {
		span.Status = sdktrace.Status{Code: codes.Error, Description: validText(s.Failure)}
	}
	out = append(out, span.Snapshot())
	for _, child := range s.Children {
		out = appendTree(out, service, p.Self, child)
	}
	return out
}

func beneath(parent trace.SpanContext) trace.SpanContext {
	c := trace.SpanContextConfig{TraceID: parent.TraceID(), TraceState: parent.TraceState(), TraceFlags: trace.FlagsSampled}
	if !parent.IsValid() {
		randomize(c.TraceID[:8])
		randomize(c.TraceID[8:])
	}
	randomize(c.SpanID[:])
	return trace.NewSpanContext(c)
}

// randomize never gives zero, which is no id.
func randomize(eight []byte) { binary.BigEndian.PutUint64(eight, max(rand.Uint64(), 1)) }

// keyValues keeps the later of two with one key, and none without a key.
func keyValues(attributes []traces.Attribute) []attribute.KeyValue {
	pairs := make([]attribute.KeyValue, 0, len(attributes))
	for _, a := range attributes {
		kv := keyValue(a)
		if i := slices.IndexFunc(pairs, func(old attribute.KeyValue) bool { return old.Key == kv.Key }); i >= 0 {
			pairs[i] = kv
		} else if kv.Valid() {
			pairs = append(pairs, kv)
		}
	}
	return pairs
}

func keyValue(a traces.Attribute) attribute.KeyValue {
	key := validText(a.Key)
	if strings.HasPrefix(key, "<") && strings.HasSuffix(key, ">") {
		key = key[1 : len(key)-1]
	}
	if v, ok := a.Value.Int(); ok {
		return attribute.Int64(key, v)
	}
	if v, ok := a.Value.Float(); ok {
		return attribute.Float64(key, v)
	}
	return attribute.String(key, validText(a.Value.String()))
}

// validText keeps one stray byte, say from a key quoted in an error, from making
// protobuf refuse the whole request.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
