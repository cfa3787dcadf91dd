package runtime

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/internal/stored"
	"github.com/weir-stream/weir/runtime/internal/exchange"
	"github.com/weir-stream/weir/statebackend"
)

// An origin is the checkpoint that an attempt starts from.
type origin struct {
	checkpoint *checkpoint.Metadata // nil on a first start
	location   *checkpoint.Location
}

func (o origin) id() int64 {
	if o.checkpoint == nil {
		return 0
	}
	return o.checkpoint.ID
}

// takeOver checks everything that could refuse the start, and only then claims
// the location, so that a refused start leaves a running job alone.
func (a *attempt) takeOver(ctx context.Context) (err error) {
	limit := max(a.config.policy.Patience, a.config.policy.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the start has stalled for %v", limit))
	defer cancel()
	parent := a.config.scratchParent()
	if a.config.stateDir != "" {
		parent = filepath.Join(parent, "job-"+url.QueryEscape(a.job.name))
	}
	if err := stored.CheckParent(parent); err != nil {
		return err
	}
	tip := &checkpoint.Tip{}
	if a.storage != nil {
		if tip, err = a.storage.Tip(ctx); err != nil {
			return fmt.Errorf("read checkpoints: %w", err)
		}
	}
	a.restore.stats.Attempt = tip.Attempt + 1
	from, err := a.originOf(ctx, tip)
	if err != nil {
		return err
	}
	if err := a.prepare(ctx, from); err != nil {
		return err
	}
	prefix := "0-"
	if a.storage != nil {
		tip, err = a.storage.Claim(ctx, tip, func(newer *checkpoint.Tip) error {
			_, err := a.job.fit(newer.Checkpoint)
			return err
		})
		if err != nil {
			return err
		}
		a.claimed, a.jobID, a.restore.stats.Attempt, prefix = true, tip.JobID, tip.Attempt, a.storage.Prefix()
		if tip.Checkpoint != nil && tip.Checkpoint != from.checkpoint { // the job that we replace got further
			from = origin{tip.Checkpoint, a.storage.Location}
			if err := a.prepare(ctx, from); err != nil {
				return err
			}
		}
	}
	if a.restore.from = from.checkpoint; from.checkpoint != nil {
		if from.checkpoint.Draining {
			a.draining.Store(true)
		}
		a.restore.objects = &stored.Restore{Remote: from.location, Objects: from.checkpoint.Objects(), Rename: from.location != a.storage.Location}
	}
	if a.dir, err = stored.NewDir(a.ctx, stored.Options{Parent: parent, Prefix: prefix, Recover: a.config.stateDir != ""}, a.restore.objects); err != nil {
		return err
	}
	a.checkpoints.keep(from.checkpoint)
	return a.republish(ctx, from)
}

func (a *attempt) originOf(ctx context.Context, tip *checkpoint.Tip) (_ origin, err error) {
	switch {
	case tip.Checkpoint != nil:
		return origin{tip.Checkpoint, a.storage.Location}, nil
	case a.config.restoreFrom == "":
		return origin{}, nil
	case a.foreign == nil:
		if a.foreign, err = checkpoint.OpenLocation(ctx, a.config.restoreFrom, a.config.policy.Patience); err != nil {
			return origin{}, err
		}
	}
	if tip, err = a.foreign.Tip(ctx); err == nil && tip.Checkpoint == nil {
		err = Permanent(errors.New("it has no completed checkpoint (check the path)"))
	}
	if err != nil {
		return origin{}, fmt.Errorf("restore from %s: %w", a.foreign, err)
	}
	return origin{tip.Checkpoint, a.foreign}, nil
}

// prepare fits the job to a checkpoint, and has sources and sinks look at their systems.
func (a *attempt) prepare(ctx context.Context, from origin) (err error) {
	if from.checkpoint != nil {
		a.restore.stats.CheckpointID, a.restore.stats.FullSize = from.id(), from.checkpoint.Size()
	}
	if a.fits, err = a.job.fit(from.checkpoint); err != nil {
		return fmt.Errorf("restore checkpoint %d: %w", from.id(), err)
	}
	for _, step := range a.job.steps {
		if step.source != nil {
			err = a.openSource(ctx, step, from)
		} else if step.sink != nil && step.sink.check != nil {
			err = step.guard(func() error { return step.sink.check(ctx) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) openSource(ctx context.Context, step *Step, from origin) (err error) {
	f := a.fits[step]
	var saved *savedSplits
	if values := f.saved.Splits; values != nil {
		saved = &savedSplits{shape: values.Shape}
		if saved.data, err = from.location.ReadAll(ctx, values.Object); err != nil {
			return err
		}
	}
	if f.book, err = step.source.open(ctx, saved); err != nil {
		return err
	}
	if id, ok := f.book.discovered(); ok && from.checkpoint != nil && (from.checkpoint.Finished || step.timed && a.timeEndedBelow(step)) {
		return &StepError{Step: step.name, Subtask: -1, Err: Permanent(fmt.Errorf(
			"%s is new, but the job has already reached the end of its input and fired its last timers (use a new checkpoint location, or watch for input from the start)", id))}
	}
	return nil
}

// timeEndedBelow reports whether a keyed step that a source's time reaches was saved after event time had ended.
func (a *attempt) timeEndedBelow(source *Step) bool {
	below := map[*Step]bool{source: true}
	for _, step := range a.job.steps {
		below[step] = below[step] || slices.ContainsFunc(step.edges, func(e *edge) bool { return below[e.from] && e.route != exchange.Broadcast })
		for _, sub := range a.fits[step].saved.Subtasks {
			if below[step] && sub.Keyed != nil && slices.ContainsFunc(sub.Keyed.Groups, func(g statebackend.GroupTimes) bool { return g[0] == End-1 }) {
				return true
			}
		}
	}
	return false
}

// republish finishes what the restored checkpoint's own process may not have.
func (a *attempt) republish(ctx context.Context, from origin) error {
	if a.storage == nil {
		return nil
	}
	for _, f := range a.fits {
		segments := slices.Concat(slices.Concat(f.saved.Ready...), f.saved.Held)
		var objects []*stored.Object
		for i := range segments {
			a.dir.Retain(segments[i].Object)
			objects = append(objects, &segments[i].Object)
		}
		if f.outbox.add(segments); len(objects) > 0 {
			// Those of another location are not here yet.
			if _, err := a.storage.Upload(ctx, a.dir, objects); err != nil {
				return err
			}
		}
	}
	id := from.id()
	if from.location == a.foreign {
		id = 0 // this location's head must not run ahead of its log
	}
	return a.publish(ctx, id, func(step *Step) [][]checkpoint.Segment { return a.fits[step].saved.Ready }, true)
}
