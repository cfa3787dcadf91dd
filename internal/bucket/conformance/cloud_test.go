//go:build integration

package conformance

import (
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-stream/weir/internal/bucket"
	"github.com/weir-stream/weir/internal/testserver"
)

func TestS3(t *testing.T)    { runCloud(t, testserver.S3(t)) }
func TestGCS(t *testing.T)   { runCloud(t, testserver.GCS(t)) }
func TestAzure(t *testing.T) { runCloud(t, testserver.Azure(t)) }

func runCloud(t *testing.T, server *testserver.Server) {
	s := store{locate: server.URL, large: 17 << 20, many: 1010, races: 3}
	s.proxy = func(t testing.TB, handle handler, prefix string) string { return server.Proxy(t, handle).URL(prefix) }
	s.run(t, suite)
	s.run(t, []func(store){
		missingBucketIsNotAbsence, refusalIsNotAbsence, refusedReadOfListedObject, outageIsNotAbsence,
		createKnowsItsOwnObject, cutTransferIsAnError, escapedKeysAreRefused,
	})
}

// behind returns the location as seen through a proxy.
func (s store) behind(handle handler) store { return s.at(s.proxy(s.T, handle, s.prefix)) }

func answer(status int) handler {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
	}
}

func missingBucketIsNotAbsence(s store) {
	outcomes := s.at(strings.Replace(s.locate(s.prefix), testserver.Bucket, "missing", 1)).calls(s.Context(), "key")
	// Unlike the clouds, some of their stand-ins make a bucket on the first write.
	s.wantAll(map[string]error{"Read": outcomes["Read"], "List": outcomes["List"]}, bucket.ErrNoBucket)
	s.wantAll(s.behind(answer(http.StatusNotFound)).calls(s.Context(), "key"), bucket.ErrNoBucket)
}

func refusalIsNotAbsence(s store) {
	outcomes := s.behind(answer(http.StatusForbidden)).calls(s.Context(), "key")
	s.wantAll(outcomes, bucket.ErrDenied)
	for call, err := range outcomes {
		if text := err.Error(); strings.Contains(text, "NotFound") || strings.Contains(text, "?") {
			s.Errorf("%s: %s", call, text)
		}
	}
}

func refusedReadOfListedObject(s store) {
	s.put("key", []byte("data"))
	for status, want := range map[int]error{http.StatusForbidden: bucket.ErrDenied, http.StatusNotFound: nil} {
		_, err := s.behind(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/key") {
				w.WriteHeader(status)
			} else {
				store.ServeHTTP(w, r)
			}
		}).read("key", 0, -1)
		if err == nil || errors.Is(err, bucket.ErrNotFound) || want != nil && !errors.Is(err, want) {
			s.Errorf("status %d: %v", status, err)
		}
	}
}

func outageIsNotAbsence(s store) {
	ctx, cancel := context.WithTimeout(s.Context(), time.Second) // Clients retry for long.
	defer cancel()
	_, err := s.behind(func(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }).Read(ctx, "key", 0, -1)
	for _, wrong := range []error{nil, bucket.ErrNotFound, bucket.ErrNoBucket, bucket.ErrDenied, io.EOF} {
		if errors.Is(err, wrong) {
			s.Errorf("Read: %v", err)
		}
	}
}

// The client repeats a create whose answer was lost, and collides with itself.
func createKnowsItsOwnObject(s store) {
	var lost atomic.Bool
	s.must(s.behind(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if (r.Method == http.MethodPut || r.Method == http.MethodPost) && !lost.Swap(true) {
			store.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		store.ServeHTTP(w, r)
	}).Create(s.Context(), "key", strings.NewReader("mine")))
	if !lost.Load() {
		s.Error("no answer was lost")
	}
	s.wantObject("key", []byte("mine"))
}

func cutTransferIsAnError(s store) {
	data := content(1, 1000)
	s.put("key", data)
	for name, announced := range map[string]bool{"with a length": true, "without a length": false} {
		var cut atomic.Bool
		got, err := s.behind(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
			if !strings.HasSuffix(r.URL.Path, "/key") {
				store.ServeHTTP(w, r)
				return
			}
			if cut.Swap(true) { // Or the client would resume.
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			whole := httptest.NewRecorder()
			store.ServeHTTP(whole, r)
			maps.Copy(w.Header(), whole.Header())
			if !announced {
				w.Header().Del("Content-Length")
			}
			_, _ = w.Write(whole.Body.Bytes()[:len(data)/2])
			w.(http.Flusher).Flush()
		}).read("key", 0, -1)
		if err == nil {
			s.Errorf("%s: read %d bytes of %d and no error", name, len(got), len(data))
		}
	}
}

func escapedKeysAreRefused(s store) {
	if err := s.Put(s.Context(), "a__0x41__", stream(nil)); err == nil {
		s.Errorf("Put succeeded, and lists as %q", s.keys(""))
	}
}
