package console

import (
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/weir-stream/weir/traces"
)

func TestKeptTracesAreFewAndBounded(t *testing.T) {
	var kept recordTraces
	kept.reporter()
	const seconds, perSecond, children = 12, 20, keptSpans + 9
	for n := range seconds * perSecond {
		self := trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{1, byte(n)}, SpanID: trace.SpanID{1}})
		for range children {
			kept.add(traces.Span{Position: traces.Position{Self: self, Parent: self}})
		}
		kept.add(traces.Span{End: time.Unix(int64(1+n/perSecond), 0), Position: traces.Position{Self: self}})
	}
	all, _ := kept.list(nil)
	if len(all) != keptTraces || len(kept.byID) != keptTraces || len(kept.loose) != looseSpans {
		t.Fatalf("%d traces, %d IDs and %d loose spans are kept", len(all), len(kept.byID), len(kept.loose))
	}
	newest := trace.TraceID{1, (seconds-1)*perSecond + tracesPerSecond - 1}
	if last := all[keptTraces-1]; last.ID != newest.String() || len(last.Spans) != keptSpans || last.Omitted != 10 {
		t.Errorf("the last is %s, with %d spans and %d omitted", last.ID, len(last.Spans), last.Omitted)
	}
}
