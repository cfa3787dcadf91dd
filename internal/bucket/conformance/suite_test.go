package conformance

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/internal/bucket"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/internal/bucket/slow"
)

// A store is the subject of one test.
type store struct {
	*testing.T
	*bucket.Bucket
	locate func(prefix string) string
	prefix string
	// large is a size that the store cannot write in one piece.
	large int
	// many is a number of objects that it cannot list in one piece.
	many int
	// races is how often to race, which costs SeaweedFS seconds of lock retries.
	races int
	// proxy locates a prefix of a cloud store behind a handler.
	proxy func(t testing.TB, handle handler, prefix string) string
}

type handler = func(w http.ResponseWriter, r *http.Request, store http.Handler)

var suite = []func(store){
	objectsRoundTrip, putIsAtomic, oneCreateWins, failedWritesPublishNothing, linkCreates,
	rangesAreCutToSize, absentMeansNotFound, listingsMatchPrefixes, listingsAreWhole,
	listingsSurviveChurn, keysStayText, badKeysAreRefused, locationsAreSeparate, endedCallsFail,
}

// run gives each test an empty location of its own.
func (s store) run(t *testing.T, tests []func(store)) {
	for _, test := range tests {
		name := strings.TrimPrefix(filepath.Ext(runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()), ".")
		t.Run(name, func(t *testing.T) {
			s.T, s.prefix = t, name
			test(s.reopen())
		})
	}
}

func runLocal(t *testing.T, locate func(prefix string) string) {
	store{locate: locate, large: 600 << 10, many: 30, races: 25}.run(t, suite)
}

func TestFolder(t *testing.T) {
	dir := t.TempDir()
	runLocal(t, func(prefix string) string { return filepath.Join(dir, prefix) })
}

func TestMemory(t *testing.T) {
	s := buckettest.New(t)
	runLocal(t, func(prefix string) string { return s.URL() + "/" + prefix })
}

func TestSlow(t *testing.T) {
	location, err := slow.URL(t.TempDir(), 100*time.Microsecond)
	if err != nil {
		t.Fatal(err)
	}
	runLocal(t, func(prefix string) string { return location + "/" + prefix })
}

// reopen returns the location as another process would see it.
func (s store) reopen() store { return s.at(s.locate(s.prefix)) }

func (s store) at(location string) store {
	s.Helper()
	b, err := bucket.Open(s.Context(), location)
	s.must(err)
	s.Cleanup(func() { s.must(b.Close()) })
	s.Bucket = b
	return s
}

func (s store) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s store) put(key string, data []byte) {
	s.Helper()
	s.must(s.Put(s.Context(), key, bytes.NewReader(data)))
}

func (s store) read(key string, offset, length int64) ([]byte, error) {
	r, err := s.Read(s.Context(), key, offset, length)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

func (s store) wantObject(key string, want []byte) {
	s.Helper()
	if got, err := s.read(key, 0, -1); err != nil || !bytes.Equal(got, want) {
		s.Errorf("%q holds %d bytes (%v), not the %d written", key, len(got), err, len(want))
	}
}

func (s store) keys(prefix string) (keys []string) {
	s.Helper()
	entries, err := s.List(s.Context(), prefix)
	s.must(err)
	for _, e := range entries {
		keys = append(keys, e.Key)
	}
	return keys
}

func (s store) wantKeys(prefix string, want ...string) {
	s.Helper()
	if got := s.keys(prefix); !slices.Equal(got, want) {
		s.Errorf("List(%q) = %q, want %q", prefix, got, want)
	}
}

// calls returns the outcome of every kind of request on key, by name.
func (s store) calls(ctx context.Context, key string) map[string]error {
	r, readErr := s.Read(ctx, key, 0, -1)
	if readErr == nil {
		r.Close()
	}
	_, listErr := s.List(ctx, key)
	return map[string]error{
		"Read":   readErr,
		"List":   listErr,
		"Create": s.Create(ctx, key, strings.NewReader("x")),
		"Put":    s.Put(ctx, key, strings.NewReader("x")),
		"Delete": s.Delete(ctx, key),
	}
}

func content(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data)
	return data
}

// stream hides that data is in memory, which takes another path.
func stream(data []byte) io.Reader { return struct{ io.Reader }{bytes.NewReader(data)} }
