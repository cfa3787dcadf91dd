package operators

import (
	"github.com/weir-stream/weir/operators/internal/window"
	"github.com/weir-stream/weir/runtime"
)

// WindowProcess keeps each window's records, and calls f with all of them when it
// fires. Its parts may be a [Late], and the states, side outputs and resources that f uses.
// Where [WindowAggregate] will do, it stores far less.
func WindowProcess[K, T, V any](keyed Keyed[K, T], name string, w Window, f func(*WindowContext[K, V], WindowRecords[T]) error, parts ...Part) runtime.Stream[WindowResult[K, V]] {
	step := newWindowStep[K, windowSizes, V](keyed.stream.Job(), name, w, parts)
	records := keepRecords(step, keyed, 0, "")
	return step.finish(func(c *WindowContext[K, V]) window.Hooks[windowSizes] {
		store := c.Store()
		return wholeWindows(c,
			func(r window.Result[windowSizes]) error {
				return f(c, WindowRecords[T]{records, store, r.Places, r.Acc[0]})
			},
			func(before int64, all bool) { records.Drop(store, before, all) })
	})
}

// WindowCoGroup is [WindowProcess] for two streams with one type of key. It calls
// f for each window in which either has a record.
func WindowCoGroup[K, L, R, V any](left Keyed[K, L], right Keyed[K, R], name string, w Window,
	f func(*WindowContext[K, V], WindowRecords[L], WindowRecords[R]) error, parts ...Part,
) runtime.Stream[WindowResult[K, V]] {
	return coGroup(newWindowStep[K, windowSizes, V](left.stream.Job(), name, w, parts), left, right, f)
}

func coGroup[K, L, R, V any](step *windowStep[K, windowSizes, V], left Keyed[K, L], right Keyed[K, R],
	f func(*WindowContext[K, V], WindowRecords[L], WindowRecords[R]) error,
) runtime.Stream[WindowResult[K, V]] {
	lefts, rights := keepRecords(step, left, 0, " left"), keepRecords(step, right, 1, " right")
	return step.finish(func(c *WindowContext[K, V]) window.Hooks[windowSizes] {
		store := c.Store()
		return wholeWindows(c,
			func(r window.Result[windowSizes]) error {
				return f(c, WindowRecords[L]{lefts, store, r.Places, r.Acc[0]}, WindowRecords[R]{rights, store, r.Places, r.Acc[1]})
			},
			func(before int64, all bool) {
				lefts.Drop(store, before, all)
				rights.Drop(store, before, all)
			})
	})
}

// WindowJoin emits join's result for each pair of a left and a right record that
// share a key and a window. Every firing emits all of the window's pairs.
func WindowJoin[K, L, R, V any](left Keyed[K, L], right Keyed[K, R], name string, w Window, join func(L, R) (V, error), parts ...Part) runtime.Stream[WindowResult[K, V]] {
	step := newWindowStep[K, windowSizes, V](left.stream.Job(), name, w, parts)
	// Results are given away, so no two may share what a left record points to.
	own := copier[L](step.step)
	return coGroup(step, left, right, func(c *WindowContext[K, V], lefts WindowRecords[L], rights WindowRecords[R]) error {
		if rights.Len() == 0 {
			return nil
		}
		for l := range lefts.All() {
			for r := range rights.All() {
				l, err := own(l)
				c.check(err)
				v, err := join(l, r)
				if err != nil {
					return err
				}
				c.Emit(v)
			}
		}
		return nil
	})
}

// windowSizes is the accumulator of whole windows: how many records each input has.
type windowSizes [2]int64

func keepRecords[K, T, V any](step *windowStep[K, windowSizes, V], keyed Keyed[K, T], input int, suffix string) window.Records[T] {
	records := window.DeclareRecords[T](step.step, step.spec, "records"+suffix)
	windowInput(step, keyed, "late"+suffix, func(s *runtime.Subtask, record *T) window.Add[windowSizes] {
		store := s.Store()
		return func(sizes windowSizes, _ bool, place int64) windowSizes {
			records.Put(store, place, sizes[input], *record)
			sizes[input]++
			return sizes
		}
	})
	return records
}

func wholeWindows[K, V any](c *WindowContext[K, V], fire func(window.Result[windowSizes]) error, drop func(before int64, all bool)) window.Hooks[windowSizes] {
	return window.Hooks[windowSizes]{
		Merge: func(a, b windowSizes) windowSizes { return windowSizes{a[0] + b[0], a[1] + b[1]} },
		Drop:  drop,
		Emit: func(r window.Result[windowSizes]) {
			c.enter(r.Bounds, r.Firing, r.Time)
			c.check(fire(r))
		},
	}
}
