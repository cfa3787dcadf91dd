package operators

import (
	"time"

	"github.com/weir-stream/weir/runtime"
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
	var turn *Timer[K, O]
	turn = EventTimer("turn of waiting records", func(c *Context[K, O], at time.Time) error {
		if waiting.drain(c, at.UnixMilli(), func(v T) { c.check(f(c, v)) }) {
			turn.state.Set(c, at.UnixMilli())
		}
		return nil
	})
	// Of timers with one time, the one declared first fires first.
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
		return nil
	})
}
