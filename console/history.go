package console

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/console/explain"
	"github.com/weir-stream/weir/traces"
)

// An entry is one checkpoint or restore. Only a single one comes with its waterfall.
type entry struct {
	ID int64 `json:"id"` // of the checkpoint, or the number of the attempt
	explain.Diagnosis
	Type         string `json:"type,omitempty"`
	Unaligned    bool   `json:"unaligned,omitempty"`
	Written      int64  `json:"writtenBytes"`
	Size         int64  `json:"size"`
	RestartCause string `json:"restartCause,omitempty"`
	Waterfall    []lane `json:"waterfall,omitempty"`
}

// A tracker makes a span only as it records one, so these use a scratch tracker.
func checkpointSpan(s checkpoint.Stats) traces.Span {
	return new(checkpoint.StatsTracker).Ended(s, checkpoint.OneSpan)
}

func restoreSpan(r checkpoint.RestoreStats) traces.Span {
	return new(checkpoint.StatsTracker).Restored(r)
}

func checkpointEntry(s checkpoint.Stats) entry {
	d, _ := explain.Span(checkpointSpan(s))
	return entry{ID: s.ID, Diagnosis: d, Type: cmp.Or(string(s.Type), "Checkpoint"), Written: s.CheckpointedSize, Size: s.FullSize,
		Unaligned: slices.ContainsFunc(s.Subtasks, func(t checkpoint.SubtaskStats) bool { return t.Unaligned })}
}

func restoreEntry(r checkpoint.RestoreStats) entry {
	d, _ := explain.Span(restoreSpan(r))
	return entry{ID: int64(r.Attempt), Diagnosis: d, Size: r.FullSize, RestartCause: r.RestartCause}
}

func entriesOf[S any](stats []S, entryOf func(S) entry) []entry {
	entries := make([]entry, len(stats))
	for i, s := range stats {
		entries[i] = entryOf(s)
	}
	return entries
}

func (c *Console) checkpoints(*http.Request) ([]entry, error) {
	return entriesOf(c.job.Stats().History(), checkpointEntry), nil
}

func (c *Console) restores(*http.Request) ([]entry, error) {
	return entriesOf(c.job.Stats().Restores(), restoreEntry), nil
}

func (c *Console) checkpoint(r *http.Request) (entry, error) {
	for _, s := range slices.Backward(c.job.Stats().History()) {
		if strconv.FormatInt(s.ID, 10) == r.PathValue("id") {
			e := checkpointEntry(s)
			e.Waterfall = checkpointWaterfall(s)
			return e, nil
		}
	}
	return entry{}, fmt.Errorf("checkpoint %q: %w", r.PathValue("id"), errForgotten)
}

// restore takes the latest of an attempt's number: one that fails before it takes over leaves its number to the next.
func (c *Console) restore(r *http.Request) (entry, error) {
	for _, s := range slices.Backward(c.job.Stats().Restores()) {
		if strconv.Itoa(s.Attempt) == r.PathValue("attempt") {
			e := restoreEntry(s)
			e.Waterfall = restoreWaterfall(s)
			return e, nil
		}
	}
	return entry{}, fmt.Errorf("attempt %q: %w", r.PathValue("attempt"), errForgotten)
}

func (c *Console) spans(*http.Request) ([]traces.Span, error) {
	spans := []traces.Span{}
	for _, r := range c.job.Stats().Restores() {
		spans = append(spans, restoreSpan(r))
	}
	for _, s := range c.job.Stats().History() {
		spans = append(spans, checkpointSpan(s))
	}
	for i := range spans {
		spans[i].Attributes = append(spans[i].Attributes, traces.String("<job_name>", c.job.Name()))
	}
	slices.SortStableFunc(spans, func(a, b traces.Span) int { return a.Start.Compare(b.Start) })
	return spans, nil
}
