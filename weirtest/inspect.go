package weirtest

import (
	"context"
	"slices"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
	"github.com/weir-stream/weir/traces"
)

// State calls read with one key of a step as the current key, and returns its
// result. read runs on the job's goroutine, and must not change state.
func State[K, R any](h *Harness, step string, key K, read func(statebackend.Scope) R) R {
	h.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	result, err := runtime.ReadKey(ctx, h.running().job, step, key, read)
	if err != nil {
		h.t.Fatalf("weirtest: %v", err)
	}
	return result
}

// Value returns what a step's value state holds for a key, and whether it holds anything.
func Value[K, T any](h *Harness, step string, key K, state *statebackend.ValueState[T]) (value T, ok bool) {
	h.t.Helper()
	value = State(h, step, key, func(c statebackend.Scope) (v T) {
		v, ok = state.Get(c)
		return v
	})
	return value, ok
}

// Spans returns the root spans of a name, such as "Checkpoint" or
// "JobInitialization", oldest first. It waits for those of every restore and
// checkpoint so far.
func (h *Harness) Spans(name string) []traces.Span {
	h.t.Helper()
	r := h.started()
	counts := r.job.Stats().Counts()
	due := int(counts.Completed+counts.Failed) + r.job.Status().Restarts + 1
	h.await("report its spans", func() bool {
		return len(slices.DeleteFunc(slices.Clone(h.spans[r.firstSpan:]), func(s traces.Span) bool { return s.Scope != checkpoint.Scope })) >= due
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.spans), func(s traces.Span) bool { return s.Name != name })
}

func (h *Harness) report(span traces.Span) { h.update(func() { h.spans = append(h.spans, span) }) }
