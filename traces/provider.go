package traces

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// TracerProvider returns a provider whose spans go to the reporters. It samples
// every span whose parent is sampled or absent, and needs no shutting down.
// An event becomes a child that takes no time, and an attribute that is neither
// text nor a number becomes text.
func (d *Dispatcher) TracerProvider() trace.TracerProvider {
	return sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.AlwaysSample())), sdktrace.WithSpanProcessor(bridge{d}))
}

type bridge struct{ dispatcher *Dispatcher }

func (bridge) OnStart(context.Context, sdktrace.ReadWriteSpan) {}
func (bridge) Shutdown(context.Context) error                  { return nil }
func (bridge) ForceFlush(context.Context) error                { return nil }

func (b bridge) OnEnd(s sdktrace.ReadOnlySpan) {
	span := Span{
		Scope: s.InstrumentationScope().Name, Name: s.Name(), Start: s.StartTime(), End: s.EndTime(),
		Attributes: attributesOf(s.Attributes()),
		Position:   Position{Self: s.SpanContext(), Parent: s.Parent(), Kind: s.SpanKind()},
	}
	for _, link := range s.Links() {
		span.Position.Links = append(span.Position.Links, link.SpanContext)
	}
	for _, e := range s.Events() {
		span.Children = append(span.Children, Span{Scope: span.Scope, Name: e.Name, Start: e.Time, End: e.Time, Attributes: attributesOf(e.Attributes)})
	}
	if status := s.Status(); status.Code == codes.Error {
		span.Failure = cmp.Or(status.Description, "failed")
	}
	now := time.Now()
	span.fillTimes(now)
	b.dispatcher.give(span, now)
}

func attributesOf(pairs []attribute.KeyValue) []Attribute {
	attributes := make([]Attribute, len(pairs))
	for i, kv := range pairs {
		switch key := string(kv.Key); kv.Value.Type() {
		case attribute.INT64:
			attributes[i] = Int(key, kv.Value.AsInt64())
		case attribute.FLOAT64:
			attributes[i] = Float(key, kv.Value.AsFloat64())
		default:
			attributes[i] = String(key, kv.Value.String())
		}
	}
	return attributes
}
