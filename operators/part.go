package operators

import (
	"context"
	"fmt"

	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// A Part is something that a step's function uses, and that the step must
// therefore be given: a state of package statebackend, a [Timer], a [Side]
// output or a [Resource].
type Part interface{ PartName() string }

// An attachment is a part that has something of its own in each subtask.
type attachment interface {
	Part
	attach(step *runtime.Step)
	open(s *runtime.Subtask) (any, error)
}

type boundPart struct {
	part  Part
	value any
}

// attach declares parts to a step, and returns those to open in each subtask.
func attach(step *runtime.Step, parts []Part) (attached []attachment) {
	for _, part := range parts {
		switch p := part.(type) {
		case attachment:
			p.attach(step)
			attached = append(attached, p)
		case statebackend.State:
			step.Keep(p)
		default:
			step.Refuse(fmt.Errorf("a %T cannot be one of its parts (pass states, timers, side outputs and resources)", part))
		}
	}
	return attached
}

func (s *scope) open(attached []attachment) error {
	for _, part := range attached {
		value, err := part.open(s.subtask)
		if err != nil {
			return fmt.Errorf("open %q: %w", part.PartName(), err)
		}
		s.bound = append(s.bound, boundPart{part, value})
	}
	return nil
}

// valueOf returns what a part has in the subtask.
func valueOf[V any](c Scope, part Part) V {
	s := c.inner()
	for _, b := range s.bound {
		if b.part == part {
			return b.value.(V)
		}
	}
	s.subtask.Fail(runtime.Permanent(fmt.Errorf("use %q: the step does not declare it (pass it to the step, after its function)", part.PartName())))
	panic("unreachable")
}

// A Side is a further output of a step, of a type of its own.
type Side[T any] struct {
	name string
	out  *runtime.Out[T]
}

// SideOutput declares a [Side], to be a part of one step.
func SideOutput[T any](name string) *Side[T] { return &Side[T]{name: name} }

// PartName returns the output's name.
func (o *Side[T]) PartName() string { return o.name }

func (o *Side[T]) attach(step *runtime.Step) {
	if o.out != nil || o.name == "" {
		step.Refuse(fmt.Errorf("side output %q has no name or belongs to another step (declare one for each step, and unite their streams)", o.name))
	}
	o.out = runtime.Output[T](step, o.name)
}

func (o *Side[T]) open(s *runtime.Subtask) (any, error) { return o.out.Emitter(s), nil }

// Emit sends v to the output. It gives v away.
func (o *Side[T]) Emit(c Scope, v T) { valueOf[*runtime.Emitter[T]](c, o).Emit(v) }

// Stream returns the output's records. It panics unless a step has been given the output.
func (o *Side[T]) Stream() runtime.Stream[T] {
	if o.out == nil {
		panic(fmt.Sprintf("weir: side output %q has no stream yet (pass it to a step first)", o.name))
	}
	return o.out.Stream()
}

// A Resource is a value that each subtask has for itself, such as a client.
type Resource[T any] struct {
	name    string
	acquire func(ctx context.Context, subtask int) (T, error)
	release func(T) error
}

// PerSubtask declares a [Resource]. Each subtask calls open before its first
// record, in every attempt. It calls close, if that is not nil, when the attempt
// ends, also after a failure.
func PerSubtask[T any](name string, open func(ctx context.Context, subtask int) (T, error), close func(T) error) *Resource[T] {
	return &Resource[T]{name, open, close}
}

// PartName returns the resource's name.
func (r *Resource[T]) PartName() string { return r.name }

func (r *Resource[T]) attach(*runtime.Step) {}

func (r *Resource[T]) open(s *runtime.Subtask) (any, error) {
	v, err := r.acquire(s.Context(), s.Index())
	if err == nil && r.release != nil {
		s.OnClose(func() error { return r.release(v) })
	}
	return &v, err
}

// Get returns the calling subtask's value.
func (r *Resource[T]) Get(c Scope) T { return *valueOf[*T](c, r) }
