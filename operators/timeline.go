package operators

import (
	"iter"
	"math"

	"github.com/weir-stream/weir/statebackend"
)

// drainSize bounds the work of one timer, so that a key with many records cannot hold up a barrier.
const drainSize = 256

// A timeline keeps each key's records in the order of their times, and then of their arrival.
type timeline[T any] struct {
	records *statebackend.MapState[stamp, T]
}

type stamp struct{ Time, Turn int64 }

func newTimeline[T any](name string) timeline[T] {
	return timeline[T]{statebackend.Map[stamp, T](name)}
}

// add reports whether v is the only record of its time.
func (l timeline[T]) add(c statebackend.Scope, at int64, v T) (first bool) {
	next := stamp{Time: at}
	// Looking for the first turn spares a decoding when, as mostly, the time is new.
	_, taken := l.records.Get(c, next)
	if taken {
		last, _, _ := l.records.Floor(c, stamp{at, math.MaxInt64})
		next.Turn = last.Turn + 1
	}
	l.records.Put(c, next, v)
	return !taken
}

// has reports whether there is a record up to a time.
func (l timeline[T]) has(c statebackend.Scope, until int64) bool {
	_, _, ok := l.records.Floor(c, stamp{until, math.MaxInt64})
	return ok
}

// between yields the records from one time to another, both included.
func (l timeline[T]) between(c statebackend.Scope, from, to int64) iter.Seq2[int64, T] {
	return func(yield func(int64, T) bool) {
		for at, v := range l.records.From(c, stamp{Time: from}) {
			if at.Time > to || !yield(at.Time, v) {
				return
			}
		}
	}
}

// drain removes the records up to a time, which the watermark has passed, and
// calls each with them. It reports whether it must be called again for more.
func (l timeline[T]) drain(c statebackend.Scope, until int64, each func(T)) (more bool) {
	n := 0
	for at, v := range l.records.All(c) {
		if at.Time > until || n == drainSize {
			return at.Time <= until
		}
		n++
		l.records.Delete(c, at)
		each(v)
	}
	return false
}
