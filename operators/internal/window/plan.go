package window

import (
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// A Firing says why a result is emitted.
type Firing uint8

// The firings, in the order in which a window has them.
const (
	Early Firing = iota + 1
	OnTime
	Update
)

// A Result is a window that fires.
type Result[A any] struct {
	Acc    A
	Firing Firing
	// Bounds are in Unix milliseconds, or both [runtime.Beginning] if unknown.
	Bounds Span
	// Places is where its records are among the key's: see [Add].
	Places Span
	// Time is the event time to emit it with.
	Time int64
}

// An Add folds the record being handled into an accumulator, which is zero if
// fresh. The record's place is its time, or in counted windows its number. As
// long as records of a place are kept, all of them go to one accumulator, or
// to one that it was merged into.
type Add[A any] func(acc A, fresh bool, place int64) A

// Hooks connect an [Operator] to what a step does with its windows.
type Hooks[A any] struct {
	// Merge may change and return its first argument, which has the earlier records.
	Merge func(A, A) A
	Emit  func(Result[A])
	// Drop, if not nil, is told that the current key's records before a place are
	// no longer needed, and whether that is all of them.
	Drop func(before int64, all bool)
}

// An Operator keeps the windows of a subtask's keys.
type Operator[A any] interface {
	// Add puts the record being handled in its windows, and reports whether one had closed.
	Add(Add[A]) (late bool)
}

// A Plan is a step's windows, with accumulators of type A.
type Plan[A any] struct {
	spec     Spec
	panes    *statebackend.MapState[int64, A]
	sessions *statebackend.MapState[int64, session[A]]
	tallies  *statebackend.MapState[int64, tally[A]]
	seen     *statebackend.ValueState[int64]
	stacks   stackStates[A]
	tallied  stackStates[tally[A]]
	changed  *statebackend.MapState[int64, int64]
	wall     *wallClock // in processing time

	closing, expiry, early *statebackend.TimerState
}

// Declare gives a step the states of its windows, or has it refused.
func Declare[A any](step *runtime.Step, spec Spec) *Plan[A] {
	p := &Plan[A]{spec: spec}
	step.Refuse(spec.Check())
	// The store looks states up in this order, so the busiest come first.
	switch spec.Kind {
	case Counted:
		p.tallies = keep(step, statebackend.Map[int64, tally[A]](spec.StateName("panes")))
		p.seen = keep(step, statebackend.Value[int64](spec.StateName("count")))
		p.tallied = declareStacks[tally[A]](step, spec, int64(spec.Records), int64(spec.Step))
	case Sessions:
		p.sessions = keep(step, statebackend.Map[int64, session[A]](spec.StateName("windows")))
		if spec.MaxLength != 0 {
			p.panes = keep(step, statebackend.Map[int64, A](spec.StateName("panes")))
		}
	default:
		p.panes = keep(step, statebackend.Map[int64, A](spec.StateName("panes")))
		p.stacks = declareStacks[A](step, spec, int64(spec.Size), int64(spec.Slide))
	}
	clock := statebackend.ProcessingTime
	if spec.EventTime() {
		clock = statebackend.EventTime
		step.NeedEventTime()
	}
	if spec.Processing {
		p.wall = declareWallClock(step)
	}
	p.closing = keep(step, statebackend.Timer(spec.StateName("ends"), clock))
	if spec.Lateness != 0 {
		p.expiry = keep(step, statebackend.Timer(spec.StateName("expiries"), clock))
	}
	// These are declared in any case, so that early firing can be turned on and off.
	p.changed = keep(step, statebackend.Map[int64, int64](spec.StateName("changes")))
	p.early = keep(step, statebackend.Timer(spec.StateName("early results"), statebackend.ProcessingTime))
	return p
}

func keep[S statebackend.State](step *runtime.Step, state S) S {
	step.Keep(state)
	return state
}

// firer is the side of an [Operator] that timers call.
type firer[A any] interface {
	Operator[A]
	close(at int64)
	expire(at int64)
	// fireEarly emits the open windows that hold a place and are not below from,
	// and returns the from of the next call, which is for a later place.
	fireEarly(place, from int64) int64
}

// Open starts the windows in one subtask. It takes over its timers and its watermark.
func (p *Plan[A]) Open(s *runtime.Subtask, hooks Hooks[A]) (Operator[A], error) {
	c := newCore(p, s, hooks)
	var windows firer[A]
	switch spec := p.spec; spec.Kind {
	case Counted:
		windows = newCounted(c)
	case Sessions:
		windows = newSessions(c)
	case Days:
		windows = newAligned(c, calendar{spec.Zone, spec.Offset.Milliseconds()})
	default:
		windows = newAligned(c, regular{spec.Size.Milliseconds(), spec.Slide.Milliseconds(), spec.Offset.Milliseconds()})
	}
	s.OnTimer(func(timer *statebackend.TimerState, at int64) {
		switch timer {
		case p.closing:
			windows.close(c.reached(at))
		case p.expiry:
			windows.expire(at - c.lateness)
		case p.early:
			c.sweep(windows.fireEarly)
		}
	})
	s.OnWatermark(c.pass)
	if p.wall != nil {
		return windows, p.wall.open(s, &c.now)
	}
	return windows, nil
}
