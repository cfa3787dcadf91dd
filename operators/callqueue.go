package operators

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/weir-stream/weir/runtime"
)

// An asyncInput is what a checkpoint holds of a call.
type asyncInput[T any] struct {
	Record T
	Time   int64
	Trace  runtime.Trace
}

type pendingCall[T, O any] struct {
	input     asyncInput[T]
	ctx       context.Context // the attempt's, with the span of a traced record
	watermark int64           // that came after it and before the next call, or Beginning
	result    O
	done      atomic.Bool // the worker has let go of it
}

// A callQueue is one subtask's calls whose results are not yet emitted, oldest first.
type callQueue[T, O any] struct {
	subtask *runtime.Subtask
	caller  *caller[T, O]
	out     *runtime.Emitter[O]

	started []*pendingCall[T, O]
	// Pausing takes effect only after a record of the task, which a step before
	// this one may turn into many. A restore, too, may bring more than the limit.
	waiting []*pendingCall[T, O]
	spare   []*pendingCall[T, O]

	work    chan *pendingCall[T, O]
	workers int
	posted  atomic.Bool // a release is in the mailbox
}

func newCallQueue[T, O any](s *runtime.Subtask, c *caller[T, O], out *runtime.Emitter[O]) *callQueue[T, O] {
	return &callQueue[T, O]{subtask: s, caller: c, out: out, work: make(chan *pendingCall[T, O], c.Limit)}
}

func (q *callQueue[T, O]) add(ctx context.Context, input asyncInput[T]) {
	var call *pendingCall[T, O]
	if last := len(q.spare) - 1; last >= 0 {
		call, q.spare = q.spare[last], q.spare[:last]
	} else {
		call = new(pendingCall[T, O])
	}
	if call.ctx, call.input, call.watermark = ctx, input, runtime.Beginning; len(q.started) < q.caller.Limit {
		q.start(call)
	} else {
		q.waiting = append(q.waiting, call)
	}
	q.report()
}

func (q *callQueue[T, O]) addWatermark(watermark int64) {
	switch {
	case len(q.waiting) > 0:
		q.waiting[len(q.waiting)-1].watermark = watermark
	case len(q.started) > 0:
		q.started[len(q.started)-1].watermark = watermark
	default:
		q.subtask.EmitWatermark(watermark)
	}
}

func (q *callQueue[T, O]) inputs() (inputs []asyncInput[T]) {
	for _, call := range slices.Concat(q.started, q.waiting) {
		inputs = append(inputs, call.input)
	}
	return inputs
}

func (q *callQueue[T, O]) report() {
	q.subtask.SetBusy(len(q.started) > 0)
	q.subtask.SetPaused(len(q.started) == q.caller.Limit)
}

func (q *callQueue[T, O]) start(call *pendingCall[T, O]) {
	if q.started = append(q.started, call); q.workers < len(q.started) {
		q.workers++
		q.subtask.Go(q.serve)
	}
	q.work <- call
}

// serve is a worker's life.
func (q *callQueue[T, O]) serve() error {
	ctx, release := q.subtask.Context(), q.release
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case call := <-q.work:
			var err error
			if call.result, err = q.caller.resolve(call.ctx, call.input.Record); err != nil {
				return err
			}
			if call.done.Store(true); !q.posted.Swap(true) {
				q.subtask.Post(release)
			}
		}
	}
	return nil
}

// release emits the results and watermarks whose turn has come, and starts calls in their place.
func (q *callQueue[T, O]) release() {
	q.posted.Store(false)
	kept, next := q.started[:0], 0
	for blocked := false; !blocked && next < len(q.started); next++ {
		call := q.started[next]
		if !call.done.Load() {
			kept, blocked = append(kept, call), !q.caller.Unordered || call.watermark != runtime.Beginning
			continue
		}
		q.subtask.Resume(call.input.Trace, func() { q.out.EmitAt(call.result, call.input.Time) })
		if len(kept) == 0 {
			q.subtask.EmitWatermark(call.watermark)
		} else {
			kept[len(kept)-1].watermark, blocked = call.watermark, call.watermark != runtime.Beginning
		}
		if *call = (pendingCall[T, O]{}); len(q.spare) < q.caller.Limit {
			q.spare = append(q.spare, call)
		}
	}
	q.started = append(kept, q.started[next:]...)
	for len(q.waiting) > 0 && len(q.started) < q.caller.Limit {
		q.start(q.waiting[0])
		q.waiting[0], q.waiting = nil, q.waiting[1:]
	}
	q.report()
}
