package kafka

import (
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"

	"github.com/weir-stream/weir/runtime"
)

// The headers of W3C Trace Context.
const parentHeader, stateHeader = "traceparent", "tracestate"

func traceIn(headers []kgo.RecordHeader) (t runtime.Trace) {
	for _, h := range headers {
		switch h.Key {
		case parentHeader:
			t.Parent = string(h.Value)
		case stateHeader:
			t.State = string(h.Value)
		}
	}
	return t
}

// withTrace returns a copy of headers that has t in place of any other trace.
func withTrace(headers []Header, t runtime.Trace) []Header {
	headers = slices.DeleteFunc(slices.Clone(headers), func(h Header) bool { return h.Key == parentHeader || h.Key == stateHeader })
	if headers = append(headers, Header{parentHeader, []byte(t.Parent)}); t.State != "" {
		headers = append(headers, Header{stateHeader, []byte(t.State)})
	}
	return headers
}

// attributes follows OpenTelemetry's conventions for messaging.
func attributes(operation, topic string) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("messaging.system", "kafka"),
		attribute.String("messaging.operation.name", operation),
		attribute.String("messaging.operation.type", operation),
		attribute.String("messaging.destination.name", topic),
	}
}

func (s *source) attributes(after runtime.Split[Position]) []attribute.KeyValue {
	p, _ := partitionOf(after.ID) // it is being read, so its id has been checked
	all := append(attributes("process", p.topic),
		attribute.String("messaging.destination.partition.id", strconv.Itoa(int(p.index))),
		attribute.Int64("messaging.kafka.offset", after.Position.Offset-1))
	if s.group != "" {
		all = append(all, attribute.String("messaging.consumer.group.name", s.group))
	}
	return all
}

// datasets names topics as OpenLineage does.
func (c Cluster) datasets(topics ...string) (datasets []runtime.Dataset) {
	if len(c.Brokers) == 0 {
		return nil
	}
	for _, topic := range topics {
		datasets = append(datasets, runtime.Dataset{Namespace: "kafka://" + c.Brokers[0], Name: topic, Kind: "TOPIC"})
	}
	return datasets
}
