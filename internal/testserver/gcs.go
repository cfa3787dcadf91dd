//go:build integration

package testserver

import (
	"context"
	"net/url"
	"testing"

	"cloud.google.com/go/storage"
	"gocloud.dev/blob"

	_ "github.com/weir-stream/weir/connectors/gcs" // Registers the scheme.
)

// GCS starts fake-gcs-server. Stop loses its objects. A process can use only
// one at a time, since the address is in the environment and not in the URL.
func GCS(t testing.TB) *Server {
	t.Helper()
	port, p := reservePorts(t)[0], newProcess(t, "fake-gcs-server", "fake-gcs-server")
	p.args = []string{"-scheme=http", "-host=" + loopback, "-port=" + port, "-public-host=" + loopback, "-backend=memory", "-log-level=error"}
	return serve(p, Endpoint{address(port), gcsClient}, func(ctx context.Context, b *blob.Bucket) error {
		var c *storage.Client
		b.As(&c)
		if _, err := c.Bucket(Bucket).Attrs(ctx); err == nil {
			return nil
		}
		return c.Bucket(Bucket).Create(ctx, "test", nil)
	})
}

func gcsClient(address string) (url.URL, []string) {
	return url.URL{Scheme: "gs"}, []string{"STORAGE_EMULATOR_HOST=" + address}
}
