package traces

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// A Position places a span in a distributed trace. It is zero for a span that
// starts a trace of its own and carries its children with it.
type Position struct {
	Self, Parent trace.SpanContext
	Links        []trace.SpanContext
	Kind         trace.SpanKind
}

// TracerProvider returns a provider whose spans go to the reporters. It samples
// every span whose parent is sampled or absent, and needs no shutting down.
func (d *Dispatcher) TracerProvider() trace.TracerProvider {
	return sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.AlwaysSample())), sdktrace.WithSpanProcessor(bridge{d}))
}

type bridge struct{ dispatcher *Dispatcher }

func (bridge) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (bridge) Shutdown(context.Context) error                  { return nil }
func (bridge) ForceFlush(context.Context) error                { return nil }

func (b bridge) OnEnd(s sdktrace.ReadOnlySpan) {
	span := Span{Scope: s.InstrumentationScope().Name, Name: s.Name(), Start: s.StartTime(), End: s.EndTime(),
		Position: Position{Self: s.SpanContext(), Parent: s.Parent(), Kind: s.SpanKind()}}
	for _, link := range s.Links() {
		span.Position.Links = append(span.Position.Links, link.SpanContext)
	}
	for _, kv := range s.Attributes() {
		switch key := string(kv.Key); kv.Value.Type() {
		case attribute.INT64:
			span.Attributes = append(span.Attributes, Int(key, kv.Value.AsInt64()))
		case attribute.FLOAT64:
			span.Attributes = append(span.Attributes, Float(key, kv.Value.AsFloat64()))
		default:
			span.Attributes = append(span.Attributes, String(key, kv.Value.String()))
		}
	}
	if status := s.Status(); status.Code == codes.Error {
		if span.Failure = status.Description; span.Failure == "" {
			span.Failure = "failed"
		}
	}
	b.dispatcher.Add(span)
}
