package operators

import "github.com/weir-stream/weir/runtime"

// Map turns each record into another.
func Map[T, O any](stream runtime.Stream[T], name string, f func(T) (O, error)) runtime.Stream[O] {
	step := runtime.NewStep(stream.Job(), name)
	in, out := runtime.Input(step, stream), runtime.Output[O](step, "")
	step.Start(func(s *runtime.Subtask) error {
		emitter := out.Emitter(s)
		in.Handle(s, func(v T) {
			result, err := f(v)
			if err != nil {
				s.Fail(err)
			}
			emitter.Emit(result)
		})
		return nil
	})
	return out.Stream()
}

// Filter passes on the records for which keep is true.
func Filter[T any](stream runtime.Stream[T], name string, keep func(T) bool) runtime.Stream[T] {
	step := runtime.NewStep(stream.Job(), name)
	in, out := runtime.Input(step, stream), runtime.Output[T](step, "")
	step.Start(func(s *runtime.Subtask) error {
		emitter := out.Emitter(s)
		in.Handle(s, func(v T) {
			if keep(v) {
				emitter.Emit(v)
			}
		})
		return nil
	})
	return out.Stream()
}

// FlatMap turns each record into any number of others. It may have side
// outputs and resources as parts.
func FlatMap[T, O any](stream runtime.Stream[T], name string, f func(*Collector[O], T) error, parts ...Part) runtime.Stream[O] {
	step := runtime.NewStep(stream.Job(), name)
	in, out := runtime.Input(step, stream), runtime.Output[O](step, "")
	attached := attach(step, parts)
	step.Start(func(s *runtime.Subtask) error {
		c := &Collector[O]{scope: scope{subtask: s}, emitter: out.Emitter(s)}
		in.Handle(s, func(v T) { c.check(f(c, v)) })
		return c.open(attached)
	})
	return out.Stream()
}
