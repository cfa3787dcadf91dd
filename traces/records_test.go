package traces

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

func place(traceID, spanID int) trace.SpanContext {
	c := trace.SpanContextConfig{TraceFlags: trace.FlagsSampled}
	binary.BigEndian.PutUint64(c.TraceID[8:], uint64(traceID+1))
	binary.BigEndian.PutUint64(c.SpanID[:], uint64(spanID+1))
	return trace.NewSpanContext(c)
}

func recordSpan(traceID, spanID int) Span {
	return Span{Name: "step", Position: Position{Self: place(traceID, spanID)}}
}

// batches is a reporter that sees whole calls of Report.
type batches func(context.Context, []Span) (int, error)

func (b batches) Open(context.Context, Job) (Session, error)        { return b, nil }
func (b batches) Report(ctx context.Context, s []Span) (int, error) { return b(ctx, s) }
func (batches) Close(context.Context) error                         { return nil }

func TestAReporterThatFallsBehindLosesWholeTracesAndNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const traces, steps, apart = 12_000, 5, 100
		release := make(chan struct{})
		var slow, quick []Span
		d, log := start(t, ReporterFunc(func(s Span) { <-release; slow = append(slow, s) }), collect(&quick))
		// Traces overlap, as they do when each step is a task.
		for i := range traces + steps*apart {
			for step := range steps {
				if id := i - step*apart; id >= 0 && id < traces {
					d.Add(recordSpan(id, step))
				}
			}
			if i%100 == 0 {
				synctest.Wait()
			}
		}
		d.Add(Span{Name: "Checkpoint"})
		close(release)
		d.Close(t.Context())

		if at := slices.IndexFunc(slow, func(s Span) bool { return s.Name == "Checkpoint" }); at < 0 || at > recordBatchSize {
			t.Errorf("the checkpoint came in place %d, want it straight after the batch under way", at)
		}
		sizes := map[trace.TraceID]int{}
		for _, s := range slow {
			sizes[s.Position.Self.TraceID()]++
		}
		for id, size := range sizes {
			if id.IsValid() && size != steps {
				t.Fatalf("trace %v has %d of its %d spans", id, size, steps)
			}
		}
		if len(quick) != traces*steps+1 || len(slow) < backlogFull || len(slow) == len(quick) {
			t.Errorf("the slow reporter got %d spans and the quick one %d", len(slow), len(quick))
		}
		wantLoss(t, d, log, int64(len(quick)-len(slow)), "queue is full")
	})
}

func TestOneEndlessTraceIsBoundedAndARefusalExpires(t *testing.T) {
	var b backlog
	now, endless, refused := time.Now(), place(0, 0).TraceID(), place(1, 0).TraceID()
	for range 2 * backlogLimit {
		if b.admits(endless, now) {
			b.push(Span{})
		}
	}
	if b.size != backlogLimit || b.admits(refused, now) {
		t.Fatalf("%d spans wait, want %d and no room for another trace", b.size, backlogLimit)
	}
	for b.size > 0 {
		b.pop()
	}
	for i, want := range []bool{false, false, true} {
		if got := b.admits(refused, now.Add(time.Duration(i)*(generationAge+1))); got != want {
			t.Errorf("after %d generations the trace is taken: %v", i, got)
		}
	}
}

func TestRecordSpansGoInBatchesAndSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls, spans := 0, 0
		d, _ := start(t, batches(func(_ context.Context, batch []Span) (int, error) {
			calls, spans = calls+1, spans+len(batch)
			return len(batch), nil
		}))
		defer d.Close(t.Context())
		for i := range 20_000 {
			d.Add(recordSpan(i, 0))
			time.Sleep(time.Second / 20_000)
		}
		time.Sleep(recordLinger)
		synctest.Wait()
		if spans != 20_000 || calls != 40 {
			t.Errorf("%d spans came in %d calls, want 20000 in 40", spans, calls)
		}
	})
}

func TestSlowRecordSpansLeaveTimeForTheLastCheckpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last Span
		d, _ := start(t, ReporterFunc(func(s Span) { time.Sleep(100 * time.Millisecond); last = s }))
		for i := range recordBatchSize {
			d.Add(recordSpan(i, 0))
		}
		synctest.Wait()
		d.Add(Span{Name: "Checkpoint"})
		closeWithin(d, 5*time.Second)
		if last.Name != "Checkpoint" {
			t.Errorf("the last span delivered is %q", last.Name)
		}
	})
}

func TestClosingDoesNotTryEveryBatchOnADeadReporter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, log := start(t, batches(func(context.Context, []Span) (int, error) {
			time.Sleep(time.Second)
			return 0, errors.New("down")
		}))
		for i := range 10 * recordBatchSize {
			d.Add(recordSpan(i, 0))
		}
		began := time.Now()
		if d.Close(t.Context()); time.Since(began) != time.Second {
			t.Errorf("closing took %v of the test's clock, want one call", time.Since(began))
		}
		wantLoss(t, d, log, 10*recordBatchSize, "down")
	})
}

func TestProviderKeepsAllThatASpanSays(t *testing.T) {
	var got []Span
	d, _ := start(t, ReporterFunc(func(s Span) { clear(s.Position.Links) }), collect(&got))
	parent, cause := place(1, 1), place(2, 2)
	_, span := d.TracerProvider().Tracer("user").Start(trace.ContextWithSpanContext(t.Context(), parent), "call",
		trace.WithSpanKind(trace.SpanKindClient), trace.WithLinks(trace.Link{SpanContext: cause}),
		trace.WithAttributes(attribute.Int("i", 1), attribute.Float64("f", 0.5), attribute.Bool("b", true)))
	span.AddEvent("retry", trace.WithAttributes(attribute.String("why", "busy")))
	span.SetStatus(codes.Error, "")
	span.End()
	d.Close(t.Context())

	s := got[0]
	if want := (Position{span.SpanContext(), parent, []trace.SpanContext{cause}, trace.SpanKindClient}); !reflect.DeepEqual(s.Position, want) {
		t.Errorf("position = %v, want %v", s.Position, want)
	}
	if want := []Attribute{Int("i", 1), Float("f", 0.5), String("b", "true")}; !slices.Equal(s.Attributes, want) || s.Failure != "failed" {
		t.Errorf("attributes = %v, failure = %q", s.Attributes, s.Failure)
	}
	if why, _ := s.Children[0].Text("why"); s.Children[0].Name != "retry" || why != "busy" {
		t.Errorf("the event became %v", s.Children[0])
	}
}

func TestPositionInJSON(t *testing.T) {
	state, _ := trace.ParseTraceState("a=b")
	p := Position{place(0, 1).WithTraceState(state), place(0, 0), []trace.SpanContext{place(2, 3)}, trace.SpanKindProducer}
	line, err := json.Marshal(Span{Name: "out", Position: p})
	const want = `{"span":"out","scope":"","traceId":"00000000000000000000000000000001","spanId":"0000000000000002",` +
		`"parentSpanId":"0000000000000001","traceState":"a=b","kind":"producer",` +
		`"links":[{"traceId":"00000000000000000000000000000003","spanId":"0000000000000004"}],"ms":0,"attributes":{}}`
	if err != nil || string(line) != want {
		t.Fatalf("got %s, %v\nwant %s", line, err, want)
	}
	var back Span
	if err := json.Unmarshal(line, &back); err != nil || !reflect.DeepEqual(back.Position, p) {
		t.Errorf("read back %v, %v", back.Position, err)
	}
	if err := json.Unmarshal([]byte(strings.Replace(want, "0004", "xyz", 1)), &back); err == nil || !strings.Contains(err.Error(), "xyz") {
		t.Errorf("a bad id gives %v", err)
	}
}

func BenchmarkRecordSpan(b *testing.B) {
	d, err := NewDispatcher(b.Context(), Job{}, ReporterFunc(func(Span) {}))
	if err != nil {
		b.Fatal(err)
	}
	defer d.Close(b.Context())
	tracer := d.TracerProvider().Tracer("bench")
	b.ReportAllocs()
	for b.Loop() {
		_, span := tracer.Start(b.Context(), "step", trace.WithAttributes(attribute.Int("weir.subtask", 0)))
		span.End()
	}
	b.ReportMetric(float64(d.Dropped()), "dropped")
}
