package operators

import (
	"time"

	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// ProcessInOrder is [Process] that holds each record until the watermark reaches
// it, so that f sees a key's records in the order of their times, and then of
// their arrival. Event timers fire in their place among them, after the records
// of the same time. A record that the watermark had passed when it came is late,
// and a [Late] may be among the parts.
func ProcessInOrder[K, T, O any](keyed Keyed[K, T], name string, f func(*Context[K, O], T) error, parts ...Part) runtime.Stream[O] {
	step, in := keyed.newStep(name)
	step.NeedEventTime()
	lates, waiting := runtime.LateOutput[T](step, "late"), newTimeline[T]("waiting records")
	turn := EventTimer("turn of waiting records", func(*Context[K, O], time.Time) error { return nil })
	return process(step, in.Key, append([]Part{turn, waiting.records}, takeLate(lates, parts)...), func(c *Context[K, O]) error {
		s := c.subtask
		late := lates.Emitter(s)
		in.Handle(s, func(v T) {
			if at := s.Time(); at <= s.Watermark() {
				late.Emit(v)
			} else if waiting.add(c, at, v) {
				turn.state.Set(c, at)
			}
		})
		// Timers of one time fire in the order in which the step first had them, so
		// after an upgrade turn may not be first. A timer that finds records waiting
		// is set again before they are handled, since one of them may delete it.
		c.catchUp = func(timer *statebackend.TimerState, at int64) bool {
			if timer != turn.state {
				if !waiting.has(c, at) {
					return false
				}
				timer.Set(c, at)
			}
			if waiting.drain(c, at, func(v T) { c.check(f(c, v)) }) {
				turn.state.Set(c, at)
			}
			return true
		}
		return nil
	})
}
