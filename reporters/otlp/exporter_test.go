package otlp

import "testing"

func TestDefaultEndpointIsPlainUnlessTLSIsConfigured(t *testing.T) {
	check := func(protocol, want string) {
		t.Helper()
		if got, err := new(reporter).endpointURL(protocol); got != want || err != nil {
			t.Errorf("%s: endpoint = %q, %v; want %q", protocol, got, err, want)
		}
	}
	check(httpProtobuf, "http://localhost:4318/v1/traces")
	check(grpcProtocol, "http://localhost:4317")
	t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", "ca.pem")
	check(grpcProtocol, "")
}
