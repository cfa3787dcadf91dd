// Package logs reports spans to a [slog.Logger].
package logs

import (
	"cmp"
	"context"
	"log/slog"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/weir-stream/weir/traces"
)

// New returns a reporter that logs one record per root span: at Info, or at Warn
// if the span failed. A nil logger means the job's.
func New(logger *slog.Logger) traces.Reporter {
	return traces.Each(func(ctx context.Context, job traces.Job, s traces.Span) error {
		level := slog.LevelInfo
		if s.Failure != "" {
			level = slog.LevelWarn
		}
		handler := cmp.Or(logger, job.Logger).Handler()
		if !handler.Enabled(ctx, level) {
			return nil
		}
		// The handler is called directly because Logger hides a failed write.
		record := slog.NewRecord(time.Now(), level, "span", 0)
		record.AddAttrs(fields(s)...)
		return handler.Handle(ctx, record)
	})
}

// fields keeps attributes in a group, where no key can pose as level or msg.
func fields(s traces.Span) []slog.Attr {
	out := []slog.Attr{
		slog.String("name", s.Name),
		slog.String("scope", s.Scope),
		slog.Time("start", s.Start),
		slog.Int64("ms", s.Duration().Milliseconds()),
	}
	if s.Failure != "" {
		out = append(out, slog.String("failure", s.Failure))
	}
	out = append(out, position(s.Position)...)
	var attributes, children []slog.Attr
	for _, a := range s.Attributes {
		attributes = append(attributes, slog.Attr{Key: a.Key, Value: a.Value.LogValue()})
	}
	for i, child := range s.Children {
		children = append(children, slog.GroupAttrs(strconv.Itoa(i), fields(child)...))
	}
	return append(out, slog.GroupAttrs("attributes", attributes...), slog.GroupAttrs("children", children...))
}

// position uses the keys that a span has in JSON.
func position(p traces.Position) []slog.Attr {
	if !p.Self.IsValid() {
		return nil
	}
	out := append(ids(p.Self), slog.String("kind", p.Kind.String()))
	if p.Parent.IsValid() {
		out = append(out, slog.String("parentSpanId", p.Parent.SpanID().String()))
	}
	var links []slog.Attr
	for i, link := range p.Links {
		links = append(links, slog.GroupAttrs(strconv.Itoa(i), ids(link)...))
	}
	return append(out, slog.GroupAttrs("links", links...))
}

func ids(c trace.SpanContext) []slog.Attr {
	return []slog.Attr{slog.String("traceId", c.TraceID().String()), slog.String("spanId", c.SpanID().String())}
}
