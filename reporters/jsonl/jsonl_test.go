package jsonl_test

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir-stream/weir/reporters/jsonl"
	"github.com/weir-stream/weir/traces"
)

func ExampleNew() {
	ctx := context.Background()
	d, err := traces.NewDispatcher(ctx, traces.Job{Name: "fraud"}, jsonl.New(os.Stdout))
	if err != nil {
		log.Fatal(err)
	}
	start := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	d.Add(traces.Span{
		Scope: "rules", Name: "Reload", Start: start, End: start.Add(402 * time.Millisecond),
		Attributes: []traces.Attribute{traces.String("<job_name>", "fraud"), traces.Int("rules", 12)},
	})
	d.Close(ctx)
	// Output:
	// {"span":"Reload","scope":"rules","ms":402,"start":"2030-01-02T03:04:05Z","end":"2030-01-02T03:04:05.402Z","attributes":{"<job_name>":"fraud","rules":12}}
}

// writes records each call of Write. The first fails halfway if full is set.
type writes struct {
	calls []string
	full  bool
}

func (w *writes) Write(p []byte) (n int, err error) {
	if w.full {
		w.full, p, err = false, p[:len(p)/2], errors.New("disk full")
	}
	w.calls = append(w.calls, string(p))
	return len(p), err
}

func send(t *testing.T, r traces.Reporter, spans ...traces.Span) (dropped int64) {
	d, err := traces.NewDispatcher(t.Context(), traces.Job{Logger: slog.New(slog.DiscardHandler)}, r)
	if err != nil {
		t.Error(err)
		return 0
	}
	for _, s := range spans {
		d.Add(s)
	}
	d.Close(t.Context())
	return d.Dropped()
}

func TestJobsShareAWriterLineByLine(t *testing.T) {
	var w writes
	r := jsonl.New(&w)
	var jobs sync.WaitGroup
	for range 4 {
		jobs.Go(func() { send(t, r, slices.Repeat([]traces.Span{{Name: "two\nlines"}}, 100)...) })
	}
	jobs.Wait()
	if len(w.calls) != 400 {
		t.Errorf("%d writes, want 400", len(w.calls))
	}
	for _, call := range w.calls {
		var s traces.Span
		if err := s.UnmarshalJSON([]byte(call)); err != nil || strings.Index(call, "\n") != len(call)-1 {
			t.Fatalf("write %q is not one span on one line: %v", call, err)
		}
	}
}

func TestFailedWriteSpoilsOnlyItsOwnLine(t *testing.T) {
	w := writes{full: true}
	if dropped := send(t, jsonl.New(&w), traces.Span{Name: "lost"}, traces.Span{Name: "kept"}); dropped != 1 {
		t.Errorf("dropped %d, want 1", dropped)
	}
	_, rest, _ := strings.Cut(strings.Join(w.calls, ""), "\n")
	var s traces.Span
	if err := s.UnmarshalJSON([]byte(rest)); err != nil || s.Name != "kept" {
		t.Errorf("second line %q: %v", rest, err)
	}
}
