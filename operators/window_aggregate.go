package operators

import (
	"errors"

	"github.com/weir-stream/weir/operators/internal/window"
	"github.com/weir-stream/weir/runtime"
)

// WindowAggregate folds each window's records into an accumulator, which starts
// as the zero A, and emits it. Only accumulators are stored.
//
// add folds in one record. merge joins two accumulators, as overlapping windows
// and sessions need; the result must be as if one had been given all the records.
// Other windows may pass nil. Both may change and return their first argument. A [Late] may be a part.
func WindowAggregate[K, T, A any](keyed Keyed[K, T], name string, w Window, add func(A, T) A, merge func(A, A) A, parts ...Part) runtime.Stream[WindowResult[K, A]] {
	return aggregateWindows(keyed, name, w, merge, parts, func(record *T) window.Add[A] {
		return func(acc A, _ bool, _ int64) A { return add(acc, *record) }
	})
}

// WindowReduce is [WindowAggregate] where the accumulator is a record. reduce
// must be associative and commutative, as it meets records in no particular order.
func WindowReduce[K, T any](keyed Keyed[K, T], name string, w Window, reduce func(sum, next T) T, parts ...Part) runtime.Stream[WindowResult[K, T]] {
	return aggregateWindows(keyed, name, w, reduce, parts, func(record *T) window.Add[T] {
		return func(sum T, fresh bool, _ int64) T {
			if fresh {
				return *record
			}
			return reduce(sum, *record)
		}
	})
}

// WindowCount is [WindowAggregate] that counts each window's records.
func WindowCount[K, T any](keyed Keyed[K, T], name string, w Window, parts ...Part) runtime.Stream[WindowResult[K, int64]] {
	return aggregateWindows(keyed, name, w, addCounts, parts, func(*T) window.Add[int64] {
		return func(n int64, _ bool, _ int64) int64 { return n + 1 }
	})
}

func addCounts(a, b int64) int64 { return a + b }

func aggregateWindows[K, T, A any](keyed Keyed[K, T], name string, w Window, merge func(A, A) A, parts []Part, adder func(record *T) window.Add[A]) runtime.Stream[WindowResult[K, A]] {
	step := newWindowStep[K, A, A](keyed.stream.Job(), name, w, parts)
	if merge == nil && w.spec.Merges() {
		step.step.Refuse(errors.New("its windows overlap or grow together, and it has no function to merge them (pass one)"))
	}
	windowInput(step, keyed, "late", func(_ *runtime.Subtask, record *T) window.Add[A] { return adder(record) })
	return step.finish(func(c *WindowContext[K, A]) window.Hooks[A] {
		return window.Hooks[A]{Merge: merge, Emit: func(r window.Result[A]) {
			c.enter(r.Bounds, r.Firing, r.Time)
			c.Emit(r.Acc)
		}}
	})
}
