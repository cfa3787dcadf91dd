package operators

import (
	"fmt"

	"github.com/weir-stream/weir/codec"
	"github.com/weir-stream/weir/runtime"
)

// copier returns a function that copies a value for user code, which may change or emit it.
func copier[T any](step *runtime.Step) func(T) (T, error) {
	clone, err := codec.Cloner[T]()
	if err != nil {
		step.Refuse(fmt.Errorf("it must copy its records: %w", err))
	}
	if clone == nil {
		return func(v T) (T, error) { return v, nil }
	}
	return clone
}
