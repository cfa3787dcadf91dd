package otlp

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/weir-stream/weir/traces"
)

// newProvider returns a provider that only builds spans: with no processor it
// has nothing to shut down. Its settings shut out the environment's.
func newProvider(service *resource.Resource) *sdktrace.TracerProvider {
	return sdktrace.NewTracerProvider(
		sdktrace.WithResource(service),
		sdktrace.WithSampler(sdktrace.AlwaysSample()),
		sdktrace.WithRawSpanLimits(sdktrace.SpanLimits{AttributeCountLimit: -1, AttributeValueLengthLimit: -1}),
	)
}

// appendTree appends s and its descendants, beneath the span in parent if any.
func appendTree(parent context.Context, out []sdktrace.ReadOnlySpan, provider *sdktrace.TracerProvider, s traces.Span) []sdktrace.ReadOnlySpan {
	ctx, span := provider.Tracer(validText(s.Scope)).Start(parent, validText(s.Name), trace.WithTimestamp(s.Start))
	for _, a := range s.Attributes {
		span.SetAttributes(keyValue(a))
	}
	if s.Failure != "" {
		span.SetStatus(codes.Error, validText(s.Failure))
	}
	out = append(out, span.(sdktrace.ReadOnlySpan))
	for _, child := range s.Children {
		out = appendTree(ctx, out, provider, child)
	}
	span.End(trace.WithTimestamp(s.End))
	return out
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
