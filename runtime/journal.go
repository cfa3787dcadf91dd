package runtime

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/traces"
)

const (
	journalCheckpoints = 50
	journalOthers      = 30 // restores and failures
	journalPause       = 5 * time.Second
	snapshotSweep      = time.Hour
)

// A journal keeps a job's recent spans at its checkpoint location. It is only
// for explaining, so it never holds the job up and its failures are ignored.
type journal struct {
	mu      sync.Mutex
	spans   []traces.Span
	changed chan struct{}

	stop   context.CancelFunc
	writer sync.WaitGroup
	loaded bool
}

func (j *journal) add(span traces.Span) {
	j.mu.Lock()
	defer j.mu.Unlock()
	span.Children = nil
	j.spans = trimmed(append(j.spans, span))
	select {
	case j.changed <- struct{}{}:
	default:
	}
}

// trimmed keeps routine checkpoints from pushing out restores and failures.
func trimmed(spans []traces.Span) (kept []traces.Span) {
	room := map[bool]int{true: journalCheckpoints, false: journalOthers}
	for _, s := range slices.Backward(spans) {
		routine := s.Name == "Checkpoint" && s.Failure == ""
		if room[routine]--; room[routine] >= 0 {
			kept = append(kept, s)
		}
	}
	slices.Reverse(kept)
	return kept
}

// start follows the first claim. It also has expired snapshots removed now and then.
func (j *journal) start(ctx context.Context, storage *checkpoint.Storage) {
	if j.stop != nil {
		return
	}
	ctx, j.stop = context.WithCancel(context.WithoutCancel(ctx))
	j.writer.Go(func() {
		// Waiting a little keeps this out of the way of the start.
		pause, sweep := time.After(journalPause/5), time.After(journalPause)
		var changed <-chan struct{}
		for {
			select {
			case <-ctx.Done():
				return
			case <-pause:
				changed = j.changed
			case <-changed:
				j.write(ctx, storage)
				changed, pause = nil, time.After(journalPause)
			case <-sweep:
				_, _ = storage.Snapshots(ctx)
				sweep = time.After(snapshotSweep)
			}
		}
	})
}

func (j *journal) write(ctx context.Context, storage *checkpoint.Storage) {
	var earlier []traces.Span
	if !j.loaded {
		var err error
		if earlier, err = storage.Spans(ctx); isOutage(err) {
			return
		}
		j.loaded = true
	}
	j.mu.Lock()
	j.spans = trimmed(append(earlier, j.spans...))
	spans := slices.Clone(j.spans)
	j.mu.Unlock()
	_ = storage.NoteSpans(ctx, spans)
}

func (j *journal) close(ctx context.Context, storage *checkpoint.Storage) {
	if j.stop == nil {
		return
	}
	j.stop()
	j.writer.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), courtesyTimeout/5)
	defer cancel()
	j.write(ctx, storage)
}
