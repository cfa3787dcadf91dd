package kafka_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/weir-stream/weir/connectors/kafka"
	"github.com/weir-stream/weir/runtime"
)

func TestATraceRunsFromProducerToConsumer(t *testing.T) {
	t.Parallel()
	const trace, parent = "0af7651916cd43dd8448eb211c80319c", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	f := newFake(t, kfake.SeedTopics(1, "in", "out"))
	f.send(&kgo.Record{Topic: "in", Value: []byte("0")}, &kgo.Record{Topic: "in", Value: []byte("1"), Headers: []kgo.RecordHeader{
		{Key: "traceparent", Value: []byte(parent)}, {Key: "tracestate", Value: []byte("shop=1")}, {Key: "other", Value: []byte("kept")},
	}}, &kgo.Record{Topic: "in", Value: []byte("2")})
	spans := tracetest.NewSpanRecorder()
	job := newJob(t.TempDir(), runtime.TraceRecords(0), runtime.TracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
	runtime.Write(runtime.Read(job, "in", kafka.MessageSource(f.Cluster, "in", numbers, kafka.Bounded())), "out", kafka.MessageSink(f.Cluster, "out", numbers))
	check(t, job.Run(t.Context()))

	var headers []string
	for _, r := range f.records("out") {
		for _, h := range r.Headers {
			headers = append(headers, string(r.Value)+" "+h.Key+"="+string(h.Value))
		}
	}
	has := func(want attribute.KeyValue) string {
		for _, span := range spans.Ended() {
			if slices.Contains(span.Attributes(), want) && span.SpanContext().TraceID().String() == trace {
				return span.SpanContext().SpanID().String()
			}
		}
		t.Fatalf("no span of the trace has %v", want)
		return ""
	}
	has(attribute.Int64("messaging.kafka.offset", 1))
	send := has(attribute.String("messaging.destination.name", "out"))
	if got, want := strings.Join(headers, ", "), "1 other=kept, 1 traceparent=00-"+trace+"-"+send+"-01, 1 tracestate=shop=1"; got != want {
		t.Errorf("headers are %s, want %s", got, want)
	}
}

func TestTopicsAreNamedForLineage(t *testing.T) {
	cluster := kafka.Cluster{Brokers: []string{"127.0.0.1:1", "127.0.0.1:2"}}
	got := append(kafka.Source(cluster, "a, b", numbers).Datasets, kafka.Sink(cluster, "c", numbers).Datasets...)
	for i, name := range []string{"a", "b", "c"} {
		if want := (runtime.Dataset{Namespace: "kafka://127.0.0.1:1", Name: name, Kind: "TOPIC"}); got[i] != want {
			t.Errorf("dataset is %+v, want %+v", got[i], want)
		}
	}
}
