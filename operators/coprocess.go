package operators

import "github.com/weir-stream/weir/runtime"

// CoProcess is [Process] for two streams with one type of key. Both functions
// see the same state and timers. There is no order between the streams, and the
// step's watermark is the lesser of theirs.
func CoProcess[K, L, R, O any](left Keyed[K, L], right Keyed[K, R], name string,
	onLeft func(*Context[K, O], L) error, onRight func(*Context[K, O], R) error, parts ...Part,
) runtime.Stream[O] {
	step, lefts := left.newStep(name)
	rights := right.feed(step)
	return process(step, lefts.Key, parts, func(c *Context[K, O]) error {
		lefts.Handle(c.subtask, func(v L) { c.check(onLeft(c, v)) })
		rights.Handle(c.subtask, func(v R) { c.check(onRight(c, v)) })
		return nil
	})
}
