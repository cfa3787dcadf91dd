package operators

import (
	"iter"
	"time"

	"github.com/weir-stream/weir/operators/internal/window"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// A WindowContext is a window that fires. It is valid only during the call. State
// used through it belongs to the key, and outlives the window.
type WindowContext[K, V any] struct {
	scope
	emitter *runtime.Emitter[WindowResult[K, V]]
	key     func(*runtime.Subtask) K
	bounds  window.Span
	firing  Firing
	time    int64
}

func (c *WindowContext[K, V]) enter(bounds window.Span, firing window.Firing, time int64) {
	c.bounds, c.firing, c.time = bounds, Firing(firing), time
}

// Key returns the window's key.
func (c *WindowContext[K, V]) Key() K { return c.key(c.subtask) }

// Start returns when the window starts.
func (c *WindowContext[K, V]) Start() time.Time { return timeOf(c.bounds.Start) }

// End returns when the window ends.
func (c *WindowContext[K, V]) End() time.Time { return timeOf(c.bounds.End) }

// Firing returns why the window fires.
func (c *WindowContext[K, V]) Firing() Firing { return c.firing }

// Store makes the context a [statebackend.Scope].
func (c *WindowContext[K, V]) Store() *statebackend.Store { return c.subtask.Store() }

// Emit sends v on as a [WindowResult] of the window. It gives v away.
func (c *WindowContext[K, V]) Emit(v V) {
	c.emitter.EmitAt(WindowResult[K, V]{c.Key(), c.Start(), c.End(), v, c.firing}, c.time)
}

// WindowRecords are the records that one input has in a window. They are valid only during the call.
type WindowRecords[T any] struct {
	records window.Records[T]
	store   statebackend.Scope
	places  window.Span
	n       int64
}

// Len returns how many there are, without reading them.
func (r WindowRecords[T]) Len() int { return int(r.n) }

// All yields them in time order, and those of one millisecond or of a counted window as
// they arrived. It reads one at a time, so they may exceed memory. Each loop gets fresh copies.
func (r WindowRecords[T]) All() iter.Seq[T] { return r.records.In(r.store, r.places) }
