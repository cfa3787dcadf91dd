//go:build integration

package testserver

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"gocloud.dev/blob"
)

// Bucket is the name of each server's bucket.
const Bucket = "weir-test"

// A Server is a running object store.
type Server struct {
	Endpoint
	*process
}

// An Endpoint is an address at which a store is reached.
type Endpoint struct {
	address string
	client  client
}

// client returns what points a client at an address: the URL of the bucket, and
// environment variables as NAME=value.
type client func(address string) (bucket url.URL, env []string)

// URL returns the location of prefix in the bucket.
func (e Endpoint) URL(prefix string) string {
	u, _ := e.client(e.address)
	u.Host, u.Path = Bucket, prefix
	return u.String()
}

// Env returns the variables that a process needs to use [Endpoint.URL]. They
// are set in the test's own process already.
func (e Endpoint) Env() []string {
	_, env := e.client(e.address)
	return env
}

func (e Endpoint) setenv(t testing.TB) {
	for _, variable := range e.Env() {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

// Proxy returns an endpoint whose requests go to handle, which may answer them
// itself or pass them to store. It replaces e in the environment until t ends.
func (e Endpoint) Proxy(t testing.TB, handle func(w http.ResponseWriter, r *http.Request, store http.Handler)) Endpoint {
	store := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: e.address})
	store.ErrorLog = log.New(io.Discard, "", 0) // Clients hang up on purpose.
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, store) }))
	t.Cleanup(front.Close)
	e.address = front.Listener.Addr().String()
	e.setenv(t)
	return e
}

// serve starts p, which is ready once prepare has made the bucket and an object
// can be written and deleted.
func serve(p *process, e Endpoint, prepare func(context.Context, *blob.Bucket) error) *Server {
	p.t.Helper()
	e.setenv(p.t)
	b, err := blob.OpenBucket(context.Background(), e.URL(""))
	check(p.t, err)
	p.t.Cleanup(func() { b.Close() })
	p.ready = func(ctx context.Context) error {
		const probe = "ready"
		// SDKs back off for seconds from a closed port.
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", e.address)
		if err != nil {
			return err
		}
		conn.Close()
		if err := prepare(ctx, b); err != nil {
			return err
		}
		for range 2 { // A new SeaweedFS takes one write, then warms up for 15 seconds.
			if err := b.WriteAll(ctx, probe, []byte(probe), nil); err != nil {
				return err
			}
		}
		return b.Delete(ctx, probe)
	}
	p.Start()
	return &Server{e, p}
}
