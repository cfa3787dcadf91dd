package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

const (
	httpProtobuf = "http/protobuf"
	httpJSON     = "http/json"
	grpcProtocol = "grpc"

	// Retries are brief because a job that ends waits for its last spans.
	retryFirst, retryMax, retryFor = 100 * time.Millisecond, 500 * time.Millisecond, 2 * time.Second
	// borrowedTimeout bounds a call of the user's exporter, which may set no limit.
	borrowedTimeout = 30 * time.Second
)

func (r *reporter) exporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	if r.borrowed != nil {
		switch {
		case r.borrowed.exporter == nil:
			return nil, errors.New("the Exporter option was given nil")
		case r.protocol != "" || r.endpoint != "" || r.headers != nil:
			return nil, errors.New("the Exporter option excludes HTTP, GRPC, Endpoint and Headers: set those on the exporter")
		}
		return r.borrowed, nil
	}
	variable, fromEnv := setting("PROTOCOL")
	protocol := cmp.Or(r.protocol, fromEnv, httpProtobuf)
	if protocol != httpProtobuf && protocol != httpJSON && protocol != grpcProtocol {
		return nil, fmt.Errorf("%s is %q: use %s, %s or %s", variable, protocol, httpProtobuf, httpJSON, grpcProtocol)
	}
	endpoint, err := r.endpointURL(protocol)
	if err != nil {
		return nil, err
	}
	if protocol == grpcProtocol {
		return r.overGRPC(ctx, endpoint)
	}
	return r.overHTTP(ctx, endpoint)
}

// setting returns the variable that decides an exporter setting, and its value.
func setting(suffix string) (variable, value string) {
	for _, prefix := range []string{"OTEL_EXPORTER_OTLP_TRACES_", "OTEL_EXPORTER_OTLP_"} {
		if value := strings.TrimSpace(os.Getenv(prefix + suffix)); value != "" {
			return prefix + suffix, value
		}
	}
	return "", ""
}

// endpointURL returns the URL to give the exporter, or "" to leave it to the
// environment. It checks both, as the exporter passes over a malformed URL and
// sends to its default instead. Errors omit the URL, which may hold a secret.
func (r *reporter) endpointURL(protocol string) (string, error) {
	source, raw := "the Endpoint option", r.endpoint
	if raw == "" {
		source, raw = setting("ENDPOINT")
	}
	if raw == "" {
		return defaultEndpoint(protocol), nil
	}
	u, err := url.Parse(raw)
	web := err == nil && (u.Scheme == "http" || u.Scheme == "https")
	switch {
	case err == nil && !web && r.endpoint == "" && protocol == grpcProtocol:
		return "", nil // a gRPC target, such as unix:///run/collector.sock
	case !web || u.Host == "":
		return "", fmt.Errorf("%s is not a URL: write http://HOST:PORT or https://HOST:PORT", source)
	case r.endpoint == "":
		return "", nil
	case protocol != grpcProtocol && strings.Trim(u.Path, "/") == "":
		u.Path = "/v1/traces"
	}
	return u.String(), nil
}

// defaultEndpoint follows the OTLP specification. The exporter's own default is
// TLS, which a local collector rarely speaks; it stands if TLS is configured.
func defaultEndpoint(protocol string) string {
	for _, suffix := range []string{"INSECURE", "CERTIFICATE", "CLIENT_CERTIFICATE"} {
		if _, value := setting(suffix); value != "" {
			return ""
		}
	}
	if protocol == grpcProtocol {
		return "http://localhost:4317"
	}
	return "http://localhost:4318/v1/traces"
}

func (r *reporter) overGRPC(ctx context.Context, endpoint string) (sdktrace.SpanExporter, error) {
	options := []otlptracegrpc.Option{otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{
		Enabled: true, InitialInterval: retryFirst, MaxInterval: retryMax, MaxElapsedTime: retryFor,
	})}
	if endpoint != "" {
		options = append(options, otlptracegrpc.WithEndpointURL(endpoint))
	}
	if r.headers != nil {
		options = append(options, otlptracegrpc.WithHeaders(r.headers))
	}
	return otlptracegrpc.New(ctx, options...)
}

func (r *reporter) overHTTP(ctx context.Context, endpoint string) (sdktrace.SpanExporter, error) {
	options := []otlptracehttp.Option{
		otlptracehttp.WithRetry(otlptracehttp.RetryConfig{
			Enabled: true, InitialInterval: retryFirst, MaxInterval: retryMax, MaxElapsedTime: retryFor,
		}),
		// The usual proxy, but naming it gets us a connection pool of our own.
		otlptracehttp.WithProxy(http.ProxyFromEnvironment),
	}
	if r.protocol != "" {
		options = append(options, otlptracehttp.WithEncoding(otlptracehttp.EncodingProtobuf))
	}
	if endpoint != "" {
		options = append(options, otlptracehttp.WithEndpointURL(endpoint))
	}
	if r.headers != nil {
		options = append(options, otlptracehttp.WithHeaders(r.headers))
	}
	exporter, err := otlptracehttp.New(context.WithoutCancel(ctx), options...)
	return &httpExporter{SpanExporter: exporter}, err
}

// An httpExporter closes its connection on Shutdown. OpenTelemetry's leaves it
// idle, with two goroutines, and a client of our own would lose the
// environment's TLS settings.
type httpExporter struct {
	sdktrace.SpanExporter
	conn atomic.Pointer[net.Conn]
}

func (e *httpExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	watch := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { e.keepOnly(info.Conn) }}
	return e.SpanExporter.ExportSpans(httptrace.WithClientTrace(ctx, watch), spans)
}

func (e *httpExporter) Shutdown(ctx context.Context) error {
	defer e.keepOnly(nil)
	return e.SpanExporter.Shutdown(ctx)
}

// keepOnly closes the previous connection: requests go one at a time.
func (e *httpExporter) keepOnly(conn net.Conn) {
	if old := e.conn.Swap(&conn); old != nil && *old != nil && *old != conn {
		(*old).Close()
	}
}

// A borrowedExporter is the user's. Jobs take turns, since a SpanExporter need
// not be safe for concurrent use.
type borrowedExporter struct {
	exporter sdktrace.SpanExporter
	turn     chan struct{}
}

func (e *borrowedExporter) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	ctx, cancel := context.WithTimeout(ctx, borrowedTimeout)
	defer cancel()
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
		return e.exporter.ExportSpans(ctx, spans)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (*borrowedExporter) Shutdown(context.Context) error { return nil }
