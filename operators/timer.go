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
	if t.state.Set(c, at.UnixMilli()); c.chains != nil && c.chains.extend(c.store.Key(), at.UnixMilli()) {
		c.check(runtime.Permanent(fmt.Errorf("timer %q keeps being set after the input has ended (set it only while !c.Ended())", t.PartName())))
	}
}

// Delete takes back a time for the current key.
func (t *Timer[K, O]) Delete(c *Context[K, O], at time.Time) { t.state.Delete(c, at.UnixMilli()) }

func (t *Timer[K, O]) fire(c *Context[K, O], at int64) {
	if c.Ended() {
		if c.chains == nil {
			c.chains = &timerChains{keys: map[string]timerChain{}}
		}
		c.chains.firing = at
	}
	c.check(t.f(c, timeOf(at)))
}

// timerChains notices a timer that sets itself for ever, as a heartbeat does.
// After the input has ended, that would keep the job from finishing.
type timerChains struct {
	keys   map[string]timerChain // a sample
	firing int64
	total  int
}

type timerChain struct {
	last   int64
	length int
}

// extend notes that the firing timer set another, and reports whether that has gone on too long.
func (t *timerChains) extend(key []byte, at int64) bool {
	t.total++
	chain, ok := t.keys[string(key)]
	if ok && chain.last == t.firing || !ok && len(t.keys) < 1024 {
		t.keys[string(key)] = timerChain{at, chain.length + 1}
	}
	return chain.length > 100_000 || chain.length > 100 && t.total > 50_000_000
}
