package operators

import (
	"fmt"
	"time"

	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// A Timer calls a function for a key at the times that were set for that key,
// to the millisecond. Timers are state: they are checkpointed and may outgrow
// memory. When the input ends, all that are left fire in order.
type Timer[K, O any] struct {
	state *statebackend.TimerState
	f     func(*Context[K, O], time.Time) error
}

// EventTimer declares a [Timer] that fires when the watermark reaches its time.
func EventTimer[K, O any](name string, f func(c *Context[K, O], at time.Time) error) *Timer[K, O] {
	return &Timer[K, O]{statebackend.Timer(name, statebackend.EventTime), f}
}

// ProcessingTimer declares a [Timer] that fires by the wall clock.
func ProcessingTimer[K, O any](name string, f func(c *Context[K, O], at time.Time) error) *Timer[K, O] {
	return &Timer[K, O]{statebackend.Timer(name, statebackend.ProcessingTime), f}
}

// PartName returns the timer's name.
func (t *Timer[K, O]) PartName() string { return t.state.PartName() }

func (t *Timer[K, O]) isTimer()                           {}
func (t *Timer[K, O]) attach(step *runtime.Step)          { step.Keep(t.state) }
func (t *Timer[K, O]) open(*runtime.Subtask) (any, error) { return nil, nil }

// Set has the timer fire for the current key at a time. Setting a time twice
// fires once, and a time that has passed fires soon.
func (t *Timer[K, O]) Set(c *Context[K, O], at time.Time) {
	t.state.Set(c, at.UnixMilli())
	if c.chains != nil && c.chains.extend(c.store.Key(), t.state.Clock(), at.UnixMilli()) {
		c.check(runtime.Permanent(fmt.Errorf("timer %q keeps being set after the input has ended (set it only while !c.Ended())", t.PartName())))
	}
}

// Delete takes back a time for the current key.
func (t *Timer[K, O]) Delete(c *Context[K, O], at time.Time) { t.state.Delete(c, at.UnixMilli()) }

func (t *Timer[K, O]) fire(c *Context[K, O], at int64) {
	clock := t.state.Clock()
	if clock == statebackend.EventTime && c.catchUp != nil && c.catchUp(t.state, at) {
		return
	}
	// While an input without event time goes on, processing timers still wait their time.
	if c.Ended() && (clock == statebackend.EventTime || c.subtask.Watermark() == runtime.End) {
		if c.chains == nil {
			c.chains = &timerChains{keys: map[string]*timerChain{}}
		}
		c.chains.enter(clock, at)
		defer c.chains.leave()
	}
	c.check(t.f(c, timeOf(at)))
}
