package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir-stream/weir/checkpoint"
)

// An outbox holds a sink's segments from their barrier until they are
// published. It belongs to no subtask, so rescaling strands none.
type outbox struct {
	mu       sync.Mutex
	segments []checkpoint.Segment // each holds a reference
}

func (o *outbox) add(segments []checkpoint.Segment) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.segments = append(o.segments, segments...)
}

func (a *attempt) expose(saved []checkpoint.Segment) []Segment {
	segments := make([]Segment, len(saved))
	for i, s := range saved {
		segments[i] = Segment{s.ID, s.Checkpoint, s.Subtask, s.Label, s.Started, s.Object.Size, s.Object, a}
	}
	return segments
}

// divide asks the sink which segments a checkpoint is to publish.
func (a *attempt) divide(step *Step, now time.Time, last bool) (ready [][]checkpoint.Segment, held []checkpoint.Segment, err error) {
	o := a.fits[step].outbox
	o.mu.Lock()
	all := slices.Clone(o.segments)
	o.mu.Unlock()
	if len(all) == 0 {
		return nil, nil, nil
	}
	slices.SortStableFunc(all, func(a, b checkpoint.Segment) int {
		return cmp.Or(cmp.Compare(a.Checkpoint, b.Checkpoint), cmp.Compare(a.Subtask, b.Subtask))
	})
	if step.sink.group == nil {
		return [][]checkpoint.Segment{all}, nil, nil
	}
	left := make(map[string]checkpoint.Segment, len(all))
	for _, s := range all {
		left[s.ID] = s
	}
	err = step.guard(func() error {
		for _, group := range step.sink.group(a.expose(all), now, last) {
			var saved []checkpoint.Segment
			for _, s := range group {
				if _, ok := left[s.ID]; !ok {
					return Permanent(fmt.Errorf("its sink's Group returned segment %q twice, or made it up", s.ID))
				}
				saved = append(saved, left[s.ID])
				delete(left, s.ID)
			}
			if len(saved) > 0 {
				ready = append(ready, saved)
			}
		}
		if last && len(left) > 0 {
			return Permanent(errors.New("its sink's Group held segments back from the last checkpoint"))
		}
		return nil
	})
	return ready, slices.DeleteFunc(all, func(s checkpoint.Segment) bool { _, ok := left[s.ID]; return !ok }), err
}

// publish makes visible what a completed checkpoint has ready for each sink.
func (a *attempt) publish(ctx context.Context, id int64, ready func(*Step) [][]checkpoint.Segment, starting bool) (published bool, _ error) {
	for _, step := range a.job.steps {
		groups := ready(step)
		if step.sink == nil || step.sink.publish == nil || len(groups) == 0 && !starting {
			continue
		}
		p := Publication{Job: a.job.name, JobID: a.jobID, Step: step.name, Checkpoint: id, Starting: starting, Fresh: starting && a.restore.from == nil, CheckOwner: a.storage.CheckOwner}
		gone := map[string]bool{}
		for _, group := range groups {
			p.Groups = append(p.Groups, a.expose(group))
			for _, s := range group {
				gone[s.ID], published = true, true
			}
		}
		err := step.guard(func() error {
			if err := step.sink.publish(ctx, p); err != nil {
				return Transient(fmt.Errorf("publish: %w", err))
			}
			return nil
		})
		if err != nil {
			return false, err
		}
		o := a.fits[step].outbox
		o.mu.Lock()
		o.segments = slices.DeleteFunc(o.segments, func(s checkpoint.Segment) bool {
			if gone[s.ID] {
				a.dir.Release(s.Object)
			}
			return gone[s.ID]
		})
		o.mu.Unlock()
	}
	return published, nil
}

func (a *attempt) markPublished(ctx context.Context, id int64) error {
	err := a.storage.MarkPublished(ctx, id)
	if err != nil && a.ctx.Err() != nil {
		// The output is out, however the attempt ended, and saying so spares a repeat.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), courtesyTimeout/5)
		defer cancel()
		err = a.storage.MarkPublished(ctx, id)
	}
	return err
}
