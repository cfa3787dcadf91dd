package window

import (
	"math"

	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// horizon bounds times, some 36 million years from 1970, so that adding durations cannot overflow.
const horizon = 1 << 60

// A core is what all kinds of window share in one subtask: the clock, emitting and early firing.
type core[A any] struct {
	*Plan[A]
	Hooks[A]
	subtask            *runtime.Subtask
	store              statebackend.Scope
	lateness, interval int64

	now    int64 // the latest processing time seen, since the wall clock may step back
	lag    int64 // how far the output's watermark stays behind the input's
	passed int64 // the output's watermark
}

func newCore[A any](p *Plan[A], s *runtime.Subtask, hooks Hooks[A]) *core[A] {
	return &core[A]{
		Plan: p, Hooks: hooks, subtask: s, store: s.Store(), now: -horizon, passed: s.Watermark(),
		lateness: p.spec.Lateness.Milliseconds(), interval: p.spec.Early.Milliseconds(),
	}
}

// read returns the time of the record being handled, and the time up to which
// the current key's windows have fired.
func (c *core[A]) read() (t, watermark int64) {
	if c.spec.Processing {
		c.now = max(c.now, c.subtask.Now(), c.wall.restored.Load())
		return c.now, c.now - 1
	}
	// The bounds leave a record without a time late, and any record after the end of input.
	return min(max(c.subtask.Time(), -3*horizon), horizon), min(max(c.subtask.Watermark(), -2*horizon), 2*horizon)
}

// closeAt sets a timer for when no more records up to due are expected. In
// processing time, that is once the millisecond is over.
func (c *core[A]) closeAt(due int64) {
	if c.spec.Processing {
		due++
	}
	c.closing.Set(c.store, due)
}

// reached undoes closeAt for a timer that fires.
func (c *core[A]) reached(at int64) (due int64) {
	if !c.spec.Processing {
		return at
	}
	if c.subtask.Watermark() != runtime.End { // which fires timers before their time
		c.now = max(c.now, at)
	}
	return at - 1
}

func (c *core[A]) pass(watermark int64) {
	if c.passed = watermark; watermark != runtime.End {
		c.passed -= c.lag
	}
	c.subtask.EmitWatermark(c.passed)
}

// present is the earliest event time that is not late downstream, if that is known.
func (c *core[A]) present() int64 {
	if c.passed == runtime.Beginning {
		return runtime.Beginning
	}
	return min(c.passed, horizon) + 1
}

func (c *core[A]) emit(acc A, firing Firing, bounds, places Span) {
	r := Result[A]{Acc: acc, Firing: firing, Bounds: bounds, Places: places, Time: bounds.End - 1}
	if c.spec.Processing { // the wall clock says nothing about event time
		r.Time = c.present()
	}
	c.Emit(r)
}

// mark has the windows that hold a place fire early, at the next multiple of the interval.
func (c *core[A]) mark(place int64) {
	if c.interval == 0 {
		return
	}
	if _, marked := c.changed.Get(c.store, place); !marked {
		at := (floorDiv(c.subtask.Now(), c.interval) + 1) * c.interval
		c.changed.Put(c.store, place, at)
		c.early.Set(c.store, at)
	}
}

// unmark forgets the marks before a place, and their timer with the last of them.
func (c *core[A]) unmark(before int64) {
	if c.interval == 0 {
		return
	}
	timer := int64(statebackend.NoTimer)
	for place, at := range c.changed.All(c.store) {
		if place >= before {
			return
		}
		c.changed.Delete(c.store, place)
		timer = at
	}
	if timer != statebackend.NoTimer {
		c.early.Delete(c.store, timer)
	}
}

func (c *core[A]) sweep(fire func(place, from int64) int64) {
	if c.interval != 0 && c.subtask.Watermark() != runtime.End {
		from := int64(math.MinInt64)
		for place := range c.changed.All(c.store) {
			from = fire(place, from)
		}
	}
	c.changed.Clear(c.store)
}

// drop lets go of what the current key has before a place, apart from its accumulators.
func (c *core[A]) drop(before int64, all bool) {
	if c.unmark(before); c.Drop != nil {
		c.Drop(before, all)
	}
}
