package otlp_test

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/reporters/otlp"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/traces"
)

func TestARecordSpanKeepsItsPosition(t *testing.T) {
	state, _ := trace.ParseTraceState("a=b")
	at := func(traceID, spanID byte) trace.SpanContext {
		return trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{traceID}, SpanID: trace.SpanID{spanID}, TraceState: state})
	}
	of := func(traceID, spanID []byte) [2]byte { return [2]byte{traceID[0], spanID[0]} }
	eachProtocol(t, func(t *testing.T, protocol string) {
		c := startCollector(t, protocol, nil)
		deliver(t, "job", otlp.New(),
			traces.Span{
				Name: "out", Children: []traces.Span{{Name: "event"}},
				Attributes: []traces.Attribute{traces.Int("n", 1), traces.Int("n", 2)},
				Position:   traces.Position{Self: at(1, 2), Parent: at(1, 1), Links: []trace.SpanContext{at(3, 4)}, Kind: trace.SpanKindProducer},
			},
			traces.Span{Name: "adopted", Position: traces.Position{Parent: at(5, 6)}})
		out, event, adopted := c.only(t, "out"), c.only(t, "event"), c.only(t, "adopted")
		equal(t, "ids", of(out.TraceId, out.SpanId), [2]byte{1, 2})
		equal(t, "parent", out.ParentSpanId[0], 1)
		equal(t, "link", of(out.Links[0].TraceId, out.Links[0].SpanId), [2]byte{3, 4})
		equal(t, "kind", out.Kind, tracepb.Span_SPAN_KIND_PRODUCER)
		equal(t, "state", out.TraceState, "a=b")
		equal(t, "the repeated key", lookup(out.Attributes, "n").GetIntValue(), 2)
		equal(t, "the child's parent", of(event.TraceId, event.ParentSpanId), [2]byte{1, 2})
		equal(t, "the given parent", of(adopted.TraceId, adopted.ParentSpanId), [2]byte{5, 6})
	})
}

// The stuck collector answers nothing until the last record is through, so a job that waited for it would hang.
func TestATroubledCollectorNeitherHoldsNorFailsATracedJob(t *testing.T) {
	const records = 2000
	for _, trouble := range []string{"down", "stuck", "500"} {
		t.Run(trouble, func(t *testing.T) {
			through := make(chan struct{})
			startCollector(t, "http/protobuf", func(context.Context) error {
				if trouble == "stuck" {
					<-through
				}
				return status.Error(codes.Internal, "broken")
			})
			if trouble == "down" {
				t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", hangUp(t))
			}
			var log bytes.Buffer
			made, written := 0, 0
			job := runtime.NewJob("job", runtime.Logger(slog.New(slog.NewTextHandler(&log, nil))), runtime.Parallelism(1),
				runtime.TraceRecords(1), runtime.TraceReporters(otlp.New(), traces.ReporterFunc(func(traces.Span) { made++ })))
			runtime.Write(runtime.Read(job, "in", memory.Slice(make([]int, records))), "out", memory.ToFunc(func(context.Context, int) error {
				if written++; written == records {
					close(through)
				}
				return nil
			}))
			if err := job.Run(t.Context()); err != nil || written != records || made < 2*records {
				t.Fatalf("Run = %v, with %d records written and %d spans made", err, written, made)
			}
			equal(t, "dropped spans", job.Status().DroppedSpans, int64(made))
			equal(t, "complaints", strings.Count(log.String(), "a trace reporter failed"), 1)
		})
	}
}
