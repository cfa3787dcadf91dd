//go:build integration

package testserver

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

const jaegerConfig = `
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines: {traces: {receivers: [otlp], exporters: [jaeger_storage_exporter]}}
  telemetry: {metrics: {level: none}}
extensions:
  jaeger_storage: {backends: {main: {memory: {max_traces: 100000}}}}
  jaeger_query: {storage: {traces: main}, http: {endpoint: %q}, grpc: {endpoint: %q}}
receivers:
  otlp: {protocols: {http: {endpoint: %q}, grpc: {endpoint: %q}}}
exporters:
  jaeger_storage_exporter: {trace_storage: main}
`

// A JaegerServer keeps traces in memory.
type JaegerServer struct {
	HTTP, GRPC string // the URLs at which it takes OTLP
	*process
	query string
}

// Jaeger starts a server without traces.
func Jaeger(t testing.TB) *JaegerServer {
	t.Helper()
	ports, p := reservePorts(t), newProcess(t, "jaeger", "jaeger")
	config := fmt.Sprintf(jaegerConfig, address(ports[0]), address(ports[1]), address(ports[2]), address(ports[3]))
	check(t, os.WriteFile(filepath.Join(p.dir, "config.yml"), []byte(config), 0o666))
	p.args, p.env = []string{"--config=config.yml"}, []string{"OTEL_TRACES_SAMPLER=always_off"} // it would trace its own queries
	s := &JaegerServer{"http://" + address(ports[2]), "http://" + address(ports[3]), p, "http://" + address(ports[0]) + "/api/"}
	p.ready = func(ctx context.Context) error {
		for _, port := range ports[2:4] {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", address(port))
			if err != nil {
				return err
			}
			conn.Close()
		}
		return getJSON(ctx, s.query+"services", &struct{}{})
	}
	p.Start()
	return s
}

// A JaegerSpan is a span as the query API gives it.
type JaegerSpan struct {
	JaegerID
	Name      string `json:"operationName"`
	ProcessID string
	Service   string
	// References are the parent and the links, which Jaeger does not tell apart within one trace.
	References []JaegerID
	Tags       []struct {
		Key   string
		Value json.RawMessage
	}
}

// A JaegerID names a span.
type JaegerID struct{ TraceID, SpanID string }

// Tag returns an attribute as JSON, or "" if the span has none with that key.
func (s JaegerSpan) Tag(key string) string {
	for _, tag := range s.Tags {
		if tag.Key == key {
			return string(tag.Value)
		}
	}
	return ""
}

// Find returns a service's spans of one name.
func (s *JaegerServer) Find(service, name string) []JaegerSpan {
	s.t.Helper()
	spans := s.spans("traces?" + url.Values{"service": {service}, "operation": {name}, "limit": {"1000"}}.Encode())
	return slices.DeleteFunc(spans, func(span JaegerSpan) bool { return span.Service != service || span.Name != name })
}

// Span returns a span that the server must have.
func (s *JaegerServer) Span(id JaegerID) JaegerSpan {
	s.t.Helper()
	spans := s.spans("traces/" + id.TraceID)
	i := slices.IndexFunc(spans, func(span JaegerSpan) bool { return span.JaegerID == id })
	if i < 0 {
		s.t.Fatalf("Jaeger has no span %v", id)
	}
	return spans[i]
}

func (s *JaegerServer) spans(path string) (spans []JaegerSpan) {
	s.t.Helper()
	var answer struct {
		Data []struct {
			Spans     []JaegerSpan
			Processes map[string]struct{ ServiceName string }
		}
	}
	check(s.t, getJSON(s.t.Context(), s.query+path, &answer))
	for _, trace := range answer.Data {
		for _, span := range trace.Spans {
			span.Service = trace.Processes[span.ProcessID].ServiceName
			spans = append(spans, span)
		}
	}
	return spans
}
