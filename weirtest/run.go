package weirtest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weir-stream/weir/runtime"
)

// patience turns a job that hangs into a failure that says so.
const patience = time.Minute

// stallTime is how long a barrier waits for queued records. It decides no result.
const stallTime = 20 * time.Millisecond

var errCrash = runtime.Permanent(errors.New("crashed by the test"))

// A run is one call of [runtime.Job.Run], which stands for one process.
type run struct {
	job       *runtime.Job
	stop      func()
	crash     chan struct{}
	done      chan struct{}
	err       error // once done
	joined    bool  // the test knows that it is done
	firstSpan int
}

// expected carries a failure up to [Harness.Failure].
type expected struct{ err error }

func (h *Harness) up() bool { return h.run != nil && !h.run.joined }

func (h *Harness) started() *run {
	h.t.Helper()
	if h.run == nil {
		h.t.Fatal("weirtest: there is no job yet (call Start first)")
	}
	return h.run
}

func (h *Harness) running() *run {
	h.t.Helper()
	if !h.up() {
		h.t.Fatal("weirtest: the job is not running (call Start or Restore first)")
	}
	return h.run
}

// Settle waits until all that the inputs were given has had its effects. Only
// [Input.Queue] leaves anything to wait for. It takes no checkpoint.
func (h *Harness) Settle() {
	h.t.Helper()
	h.journal, h.unsettled = append(h.journal, h.settle), false
	if h.up() {
		h.settle()
	}
}

func (h *Harness) settle() {
	h.t.Helper()
	for h.up() && !h.barrier((*runtime.Job).Settle) {
	}
}

// barrier sends one through the job, and reports whether it went behind all that
// the inputs have released. It does not wait for an input that has stalled: one
// far ahead of another is paused while the clock stands still, until the job is settled.
func (h *Harness) barrier(send func(*runtime.Job, context.Context) error) (behindAll bool) {
	h.t.Helper()
	r := h.running()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for {
		var attempts, held int
		var ending, stalled bool
		stall := time.AfterFunc(stallTime, func() { h.update(func() { stalled = true }) })
		alive := h.await("read its input", func() bool {
			attempts, held, ending = h.attempts, h.held(), h.ending()
			behindAll = !slices.ContainsFunc(h.inputs, (*cursor).behind)
			return behindAll || stalled && len(h.inputs) > 1 && !slices.ContainsFunc(h.inputs, (*cursor).starting)
		})
		if stall.Stop(); !alive || ending {
			h.join()
			return true
		}
		err := send(r.job, ctx)
		if ctx.Err() != nil {
			h.hung("process its input")
		}
		// A job with a restart strategy may have begun again meanwhile, and an
		// input that waited for a table may have more to hand over.
		h.mu.Lock()
		same := attempts == h.attempts && held == h.held()
		h.mu.Unlock()
		if err == nil && same {
			return behindAll
		}
	}
}

// held counts the inputs that wait for a table.
func (h *Harness) held() (n int) {
	for _, in := range h.inputs {
		if in.held() {
			n++
		}
	}
	return n
}

// ending reports whether the job has been given the end of all its inputs.
func (h *Harness) ending() bool {
	return slices.ContainsFunc(h.inputs, func(in *cursor) bool { return in.used }) &&
		!slices.ContainsFunc(h.inputs, func(in *cursor) bool { return in.used && !in.atEnd() })
}

// await waits until ready, which is called under h.mu. It reports whether the job still runs.
func (h *Harness) await(what string, ready func() bool) (alive bool) {
	h.t.Helper()
	deadline := time.NewTimer(patience)
	defer deadline.Stop()
	for {
		select {
		case <-h.run.done:
			return false
		default:
		}
		h.mu.Lock()
		ok, changed := ready(), h.changed
		h.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-h.run.done:
		case <-deadline.C:
			h.hung(what)
		}
	}
}

// update makes a change that a goroutine may be waiting for.
func (h *Harness) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
	close(h.changed)
	h.changed = make(chan struct{})
}

// join waits for the run to end, and reports its failure.
func (h *Harness) join() {
	h.t.Helper()
	h.await("end", func() bool { return false })
	h.run.joined = true
	switch err := h.run.err; {
	case err == nil || errors.Is(err, errCrash):
	case h.expecting:
		panic(expected{err})
	default:
		h.t.Fatalf("weirtest: %v", err)
	}
}

func (h *Harness) hung(what string) {
	h.t.Helper()
	h.t.Fatalf("weirtest: the job did not %s within %v (is one of its functions blocked?)", what, patience)
}
