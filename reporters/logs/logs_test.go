package logs_test

import (
	"bytes"
	"context"
	"io"
	"log"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/weir-stream/weir/reporters/logs"
	"github.com/weir-stream/weir/traces"
)

func ExampleNew() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))
	ctx := context.Background()
	d, err := traces.NewDispatcher(ctx, traces.Job{Name: "fraud"}, logs.New(logger))
	if err != nil {
		log.Fatal(err)
	}
	start := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	d.Add(traces.Span{
		Scope: "rules", Name: "Reload", Start: start, End: start.Add(time.Second),
		Attributes: []traces.Attribute{traces.Int("rules", 12)},
	})
	d.Close(ctx)
	// Output:
	// level=INFO msg=span name=Reload scope=rules start=2030-01-02T03:04:05.000Z ms=1000 attributes.rules=12
}

func send(t *testing.T, job, own *slog.Logger, spans ...traces.Span) (dropped int64) {
	t.Helper()
	d, err := traces.NewDispatcher(t.Context(), traces.Job{Logger: job}, logs.New(own))
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range spans {
		d.Add(s)
	}
	d.Close(t.Context())
	return d.Dropped()
}

func TestFailedTreeIsOneWarningInTheJobsLog(t *testing.T) {
	var out bytes.Buffer
	job := slog.New(slog.NewJSONHandler(&out, &slog.HandlerOptions{Level: slog.LevelWarn}))
	send(t, job, nil, traces.Span{Name: "below the level"}, traces.Span{
		Name: "root", Failure: "timed\nout",
		Children: []traces.Span{{Name: "child", Attributes: []traces.Attribute{traces.Float("share", 0.5)}}},
	})
	if strings.Count(out.String(), "\n") != 1 {
		t.Errorf("want one line, got %s", &out)
	}
	for _, want := range []string{`"level":"WARN"`, `"failure":"timed\nout"`, `"children":{"0":{"name":"child"`, `"attributes":{"share":0.5}`} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("%s lacks %s", &out, want)
		}
	}
}

func TestFailedWriteIsADrop(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	if dropped := send(t, slog.New(slog.DiscardHandler), slog.New(slog.NewTextHandler(w, nil)), traces.Span{}); dropped != 1 {
		t.Errorf("dropped %d, want 1", dropped)
	}
}

func TestARecordSpanShowsItsPosition(t *testing.T) {
	at := func(traceID, spanID byte) trace.SpanContext {
		return trace.NewSpanContext(trace.SpanContextConfig{TraceID: trace.TraceID{15: traceID}, SpanID: trace.SpanID{7: spanID}})
	}
	var out bytes.Buffer
	send(t, nil, slog.New(slog.NewTextHandler(&out, nil)), traces.Span{Name: "out", Position: traces.Position{
		Self: at(1, 2), Parent: at(1, 1), Links: []trace.SpanContext{at(3, 4)}, Kind: trace.SpanKindProducer,
	}})
	const want = " traceId=00000000000000000000000000000001 spanId=0000000000000002 kind=producer parentSpanId=0000000000000001" +
		" links.0.traceId=00000000000000000000000000000003 links.0.spanId=0000000000000004\n"
	if !strings.HasSuffix(out.String(), want) {
		t.Errorf("logged %q, want it to end in %q", &out, want)
	}
}
