package files_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir-stream/weir/connectors/files"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/runtime"
)

var leakOptions []goleak.Option

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, leakOptions...) }

var errInjected = errors.New("injected")

const poll = 2 * time.Millisecond

func newJob(options ...runtime.Option) *runtime.Job {
	job := runtime.NewJob("test", runtime.Logger(slog.New(slog.DiscardHandler)), runtime.Parallelism(2),
		runtime.Memory(16<<20), runtime.NoRestarts())
	job.Configure(options...)
	return job
}

// onRequest has a job take checkpoints only when it is asked to, stops or ends.
func onRequest(location string) runtime.Option { return runtime.Checkpoints(location, time.Hour) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func wantSame(t *testing.T, got, want []string) {
	t.Helper()
	if got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Fatalf("got %d records, want %d:\n%.300s\n%.300s", len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

// write replaces a file in one step, compressed as its name says.
func write(t testing.TB, path, content string) {
	t.Helper()
	var stored bytes.Buffer
	w, err := format.CompressionOf(path).NewWriter(&stored)
	must(t, err)
	_, err = w.Write([]byte(content))
	must(t, errors.Join(err, w.Close(), os.MkdirAll(filepath.Dir(path), 0o777)))
	temporary := filepath.Join(filepath.Dir(path), ".new")
	must(t, errors.Join(os.WriteFile(temporary, stored.Bytes(), 0o666), os.Rename(temporary, path)))
}

func appendTo(t *testing.T, path, content string) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	must(t, err)
	_, err = f.WriteString(content)
	must(t, errors.Join(err, f.Close()))
}

// age dates a file back, so that its modification time is relied on.
func age(t *testing.T, path string, hours int) {
	t.Helper()
	at := time.Date(2020, 1, 1, -hours, 0, 0, 0, time.UTC)
	must(t, os.Chtimes(path, at, at))
}

func numbered(layout string, n int) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = fmt.Sprintf(layout, i)
	}
	return lines
}

func text(lines []string) string { return strings.Join(lines, "\n") + "\n" }

func readAll[T any](t *testing.T, location string, f format.Format[T], options ...files.SourceOption) (records []T, err error) {
	job := newJob(runtime.Parallelism(1))
	runtime.Write(runtime.Read(job, "in", files.Source(location, f, options...)), "out", memory.ToSlice(&records))
	err = job.Run(t.Context())
	return records, err
}

// visible returns the paths below dir that have no hidden element, in name order.
func visible(t *testing.T, dir string) (names []string) {
	t.Helper()
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case !strings.ContainsAny(e.Name()[:1], "._") && !e.IsDir():
			names = append(names, name)
		case strings.ContainsAny(e.Name()[:1], "._") && e.IsDir():
			return fs.SkipDir
		}
		return nil
	}))
	return names
}

// A running job ends with its test at the latest.
type running struct {
	*runtime.Job
	t     *testing.T
	ended chan struct{}
	err   error
}

func start(t *testing.T, job *runtime.Job) *running {
	r := &running{Job: job, t: t, ended: make(chan struct{})}
	go func() {
		defer close(r.ended)
		r.err = job.Run(t.Context())
	}()
	t.Cleanup(func() { <-r.ended })
	r.until(func() bool { return job.Status().Phase >= runtime.Running })
	return r
}

func (r *running) until(condition func() bool) {
	r.t.Helper()
	for deadline := time.After(time.Minute); !condition(); {
		select {
		case <-r.ended:
			if !condition() {
				r.t.Fatalf("the job ended early, with error %v", r.err)
			}
		case <-deadline:
			r.t.Fatal("the job did not get there")
		case <-time.After(time.Millisecond):
		}
	}
}

// awaitCheckpoint waits for a periodic checkpoint that starts from now on. One
// that is requested would publish all that a sink holds back.
func (r *running) awaitCheckpoint() {
	r.t.Helper()
	before := r.Stats().Counts().Completed
	r.until(func() bool { return r.Stats().Counts().Completed >= before+2 })
}

func (r *running) wait() error {
	r.t.Helper()
	select {
	case <-r.ended:
	case <-time.After(time.Minute):
		r.t.Fatal("the job did not end")
	}
	return r.err
}

func (r *running) stop() {
	r.t.Helper()
	must(r.t, errors.Join(r.Stop(r.t.Context()), r.wait()))
}

// A tally is a sink that can be looked at while its job runs.
type tally struct {
	mu      sync.Mutex
	records []string
}

func (s *tally) add(_ context.Context, record string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = append(s.records, record)
	return nil
}

func (s *tally) all() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.records)
}

func (s *tally) has(n int) func() bool { return func() bool { return len(s.all()) >= n } }
