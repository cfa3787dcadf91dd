package operators

import (
	"errors"
	"slices"

	"github.com/weir-stream/weir/runtime"
)

// A Late is the output for the records that reach one input of a step too late.
// Where the job does not consume it, its [runtime.LateRecords] policy applies.
type Late[T any] struct{ out *runtime.Out[T] }

// LateOutput declares a [Late], to be a part of one step whose input is of type
// T. If a step's two inputs have one type, the first such part is the left's.
func LateOutput[T any]() *Late[T] { return &Late[T]{} }

// PartName returns "late".
func (*Late[T]) PartName() string { return "late" }

// Stream returns the late records. It panics unless a step has been given the output.
func (l *Late[T]) Stream() runtime.Stream[T] {
	if l.out == nil {
		panic("weir: a late output has no stream yet (pass it to a step first)")
	}
	return l.out.Stream()
}

// attach is reached only by a Late that no input has taken.
func (l *Late[T]) attach(step *runtime.Step) {
	step.Refuse(errors.New("a late output fits none of its inputs (give an input that can be late one of its own type, shared with no other step)"))
	l.out = runtime.Output[T](step, "late")
}

func (*Late[T]) open(*runtime.Subtask) (any, error) { return nil, nil }

// takeLate ties out to the first unused [Late] of its type, and returns the other parts.
func takeLate[T any](out *runtime.Out[T], parts []Part) []Part {
	for i, part := range parts {
		if late, ok := part.(*Late[T]); ok && late.out == nil {
			late.out = out
			return slices.Concat(parts[:i], parts[i+1:])
		}
	}
	return parts
}
