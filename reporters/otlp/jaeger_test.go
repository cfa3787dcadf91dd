//go:build integration

package otlp_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/connectors/kafka"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/internal/testserver"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/reporters/otlp"
	"github.com/weir-stream/weir/runtime"
)

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func found(t *testing.T, jaeger *testserver.JaegerServer, service, name string) testserver.JaegerSpan {
	t.Helper()
	spans := jaeger.Find(service, name)
	if len(spans) == 0 {
		t.Fatalf("Jaeger has no span %q of %s", name, service)
	}
	return spans[0]
}

// ancestry lists service/name from the root of a span's trace down to it.
func ancestry(jaeger *testserver.JaegerServer, s testserver.JaegerSpan) string {
	if len(s.References) == 0 {
		return s.Service + "/" + s.Name
	}
	return ancestry(jaeger, jaeger.Span(s.References[0])) + ", " + s.Service + "/" + s.Name
}

var everySecond = runtime.EventTime(func(i int) time.Time { return time.Unix(int64(i), 0) }, 0)

func tracedJob(location string, options ...runtime.Option) *runtime.Job {
	job := runtime.NewJob("job", runtime.Logger(slog.New(slog.DiscardHandler)), runtime.Checkpoints(location, time.Hour), runtime.LateRecords(runtime.Stop()))
	job.Configure(options...)
	return job
}

func TestATraceRunsFromAnOutsideProducerToAnOutsideConsumer(t *testing.T) {
	jaeger, broker, w3c := testserver.Jaeger(t), testserver.Kafka(t), propagation.TraceContext{}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()

	// The outside world has a Kafka client, an HTTP server and OpenTelemetry, and knows nothing of Weir.
	exporter, err := otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(jaeger.GRPC))
	succeed(t, err)
	outside := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter), sdktrace.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop"))))
	defer func() { succeed(t, outside.Shutdown(ctx)) }()
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.Address), kgo.DisableClientMetrics(), kgo.ConsumeTopics("totals"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	succeed(t, err)
	defer client.Close()
	created, err := kadm.NewClient(client).CreateTopics(ctx, 1, 1, nil, "orders", "totals")
	succeed(t, errors.Join(err, created.Error()))
	named := func(name string) otelhttp.Option {
		return otelhttp.WithSpanNameFormatter(func(string, *http.Request) string { return name })
	}
	prices := httptest.NewServer(otelhttp.NewHandler(http.NotFoundHandler(), "", named("answer"), otelhttp.WithTracerProvider(outside), otelhttp.WithPropagators(w3c)))
	defer prices.Close()

	produce := func(ctx context.Context, value string) {
		headers, record := propagation.MapCarrier{}, &kgo.Record{Topic: "orders", Value: []byte(value)}
		w3c.Inject(ctx, headers)
		for key, value := range headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
		}
		succeed(t, client.ProduceSync(ctx, record).FirstErr())
	}
	placing, span := outside.Tracer("").Start(ctx, "place order")
	produce(placing, "123456")
	span.End()

	// The client is given no provider: it finds the job's in the record's context.
	web := &http.Client{Transport: otelhttp.NewTransport(prices.Client().Transport, named("ask"), otelhttp.WithPropagators(w3c))}
	location, cluster := t.TempDir(), kafka.Cluster{Brokers: []string{broker.Address}}
	start := func() (job *runtime.Job, stop func()) {
		job = tracedJob(location, runtime.Parallelism(2), runtime.CheckpointInterval(200*time.Millisecond), runtime.TraceDetail(checkpoint.SubtaskSpans),
			runtime.TraceRecords(0), runtime.TraceReporters(otlp.New(otlp.Endpoint(jaeger.HTTP))))
		orders := runtime.Read(job, "orders", kafka.Source(cluster, "orders", format.JSON[int]()), everySecond)
		priced := operators.Async(orders.Rebalance(), "price", func(ctx context.Context, order int) (int, error) {
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, prices.URL, nil)
			if err != nil {
				return 0, err
			}
			response, err := web.Do(request)
			if err != nil {
				return 0, err
			}
			return order, response.Body.Close()
		}, operators.AsyncOptions{})
		counts := operators.WindowCount(operators.KeyBy(priced, func(int) int { return 0 }), "count", operators.Tumbling(10*time.Second))
		runtime.Write(counts, "totals", kafka.Sink(cluster, "totals", format.JSON[operators.WindowResult[int, int64]]()))
		running, interrupt := context.WithCancel(ctx)
		result := make(chan error, 1)
		go func() { result <- job.Run(running); interrupt() }()
		return job, func() { interrupt(); succeed(t, <-result) }
	}

	// The job stops while the order is in its window, which an untraced order closes after the restore.
	first, stop := start()
	for s := first.Status(); s.Steps[2].In == 0 && s.Phase != runtime.Failed && ctx.Err() == nil; s = first.Status() {
		time.Sleep(10 * time.Millisecond)
	}
	stop()
	produce(ctx, "123470")
	_, stop = start()
	fetched := client.PollRecords(ctx, 1)
	stop()
	succeed(t, fetched.Err())
	headers := propagation.MapCarrier{}
	for _, h := range fetched.Records()[0].Headers {
		headers[h.Key] = string(h.Value)
	}
	_, span = outside.Tracer("").Start(w3c.Extract(ctx, headers), "read total")
	span.End()

	const common = "shop/place order, job/orders, job/shuffle to price, job/price, "
	equal(t, "the way to the consumer", ancestry(jaeger, found(t, jaeger, "shop", "read total")),
		common+"job/shuffle to count, job/count, job/count result, job/totals, shop/read total")
	ask := found(t, jaeger, "job", "ask")
	equal(t, "the way to the call", ancestry(jaeger, ask), common+"job/ask")
	var answers []string
	for _, answer := range jaeger.Find("shop", "answer") {
		answers = append(answers, ancestry(jaeger, answer))
	}
	equal(t, "the server continues the trace", slices.Contains(answers, common+"job/ask, shop/answer"), true)
	source, sink := found(t, jaeger, "job", "orders"), found(t, jaeger, "job", "totals")
	equal(t, "kinds", source.Tag("span.kind")+ask.Tag("span.kind")+sink.Tag("span.kind"), `"consumer""client""producer"`)
	equal(t, "topic", source.Tag("messaging.destination.name"), `"orders"`)
	equal(t, "traced records", len(jaeger.Find("job", "orders")), 1)
	for s := sink; len(s.References) > 0; s = jaeger.Span(s.References[0]) {
		for _, tag := range s.Tags {
			equal(t, s.Name+" shows the record in "+tag.Key, string(tag.Value) == "123456" || string(tag.Value) == `"123456"`, false)
		}
	}

	equal(t, "a checkpoint's tree", ancestry(jaeger, found(t, jaeger, "job", "Checkpoint_Subtask")), "job/Checkpoint, job/Checkpoint_Task, job/Checkpoint_Subtask")
	starts := slices.DeleteFunc(jaeger.Find("job", "JobInitialization"), func(s testserver.JaegerSpan) bool { return s.Tag("checkpointId") == "" })
	if len(starts) != 1 || starts[0].Tag("initializationStatus") != `"COMPLETED"` {
		t.Fatalf("the restores are %v, want one that completed", starts)
	}
	equal(t, "the restored checkpoint is there", slices.ContainsFunc(jaeger.Find("job", "Checkpoint"), func(s testserver.JaegerSpan) bool {
		return s.Tag("checkpointId") == starts[0].Tag("checkpointId") && s.Tag("fullSize") == starts[0].Tag("fullSize") && s.Tag("checkpointStatus") == `"COMPLETED"`
	}), true)
}

func TestLinksLeadAcrossAnUnalignedRescaledRestore(t *testing.T) {
	const records = 40
	jaeger, location := testserver.Jaeger(t), t.TempDir()
	run := func(service string, parallelism int, each func(*runtime.Job, int)) error {
		job := tracedJob(location, runtime.Parallelism(parallelism), runtime.NoRestarts(), runtime.CheckpointInterval(time.Millisecond), runtime.CheckpointMode(runtime.Unaligned),
			runtime.TraceRecords(1), runtime.TraceReporters(otlp.New(otlp.GRPC(), otlp.Endpoint(jaeger.GRPC), otlp.ServiceName(service))))
		var numbers []int
		for i := range records {
			numbers = append(numbers, i)
		}
		keyed := operators.KeyBy(runtime.Read(job, "in", memory.Slice(numbers), everySecond), func(i int) int { return i % 8 })
		sums := operators.WindowAggregate(keyed, "sum", operators.Tumbling(time.Hour), func(sum, i int) int { each(job, i); return sum + i }, func(a, b int) int { return a + b })
		runtime.Write(sums, "out", memory.ToSlice(new([]operators.WindowResult[int, int])))
		return job.Run(t.Context())
	}
	// The step is slow, so barriers overtake its input. It crashes once a checkpoint holds both state and records in flight.
	var hasState time.Time
	err := run("before", 1, func(job *runtime.Job, i int) {
		if i <= 1 {
			hasState = time.Now()
		}
		time.Sleep(time.Duration(i) * 10 * time.Millisecond)
		if h := job.Stats().History(); len(h) > 0 && h[len(h)-1].Start.After(hasState) && h[len(h)-1].Subtasks[1].PersistedData > 0 {
			panic("crash")
		}
	})
	if err == nil || !strings.Contains(err.Error(), "crash") {
		t.Fatalf("the first Run = %v", err)
	}
	succeed(t, run("after", 3, func(*runtime.Job, int) {}))

	ways, traces, subtasks := map[string]int{}, map[string]bool{}, map[string]bool{}
	for _, result := range jaeger.Find("after", "sum result") {
		subtasks[result.Tag("weir.subtask")] = true
		for _, link := range result.References {
			ways[ancestry(jaeger, jaeger.Span(link))]++
			traces[link.TraceID] = true
		}
	}
	inState, inFlight := ways["before/in, before/shuffle to sum, before/sum"], ways["before/in, after/shuffle to sum, after/sum"]
	unread := ways["after/in, after/shuffle to sum, after/sum"]
	if len(traces) != records || inState == 0 || inFlight == 0 || inState+inFlight+unread != records || len(subtasks) < 2 {
		t.Errorf("the results of %d subtasks link to %d of %d records, by these ways: %v", len(subtasks), len(traces), records, ways)
	}
}
