package window

import (
	"iter"

	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// A slot orders a key's records by their place, and then as they arrived.
type slot struct{ Place, Sequence int64 }

// Records keeps the whole records of one input, each once however many windows hold it.
type Records[T any] struct {
	state *statebackend.MapState[slot, T]
}

// DeclareRecords gives a step the state for the records of an input.
func DeclareRecords[T any](step *runtime.Step, spec Spec, name string) Records[T] {
	return Records[T]{keep(step, statebackend.Map[slot, T](spec.StateName(name)))}
}

// Put keeps v. The sequence must rise with each record of a place.
func (r Records[T]) Put(c statebackend.Scope, place, sequence int64, v T) {
	r.state.Put(c, slot{place, sequence}, v)
}

// In yields the current key's records at some places, reading one at a time.
func (r Records[T]) In(c statebackend.Scope, places Span) iter.Seq[T] {
	return func(yield func(T) bool) {
		for at, v := range r.state.From(c, slot{Place: places.Start}) {
			if at.Place >= places.End || !yield(v) {
				return
			}
		}
	}
}

// Drop is a [Hooks.Drop].
func (r Records[T]) Drop(c statebackend.Scope, before int64, all bool) {
	if all {
		r.state.Clear(c)
		return
	}
	for at := range r.state.All(c) {
		if at.Place >= before {
			return
		}
		r.state.Delete(c, at)
	}
}
