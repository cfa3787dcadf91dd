package operators

import (
	"time"

	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// Deduplicate passes on the first record of each key, and drops the others that
// come within ttl of it by the wall clock. Then it forgets the key.
func Deduplicate[K, T any](keyed Keyed[K, T], name string, ttl time.Duration) runtime.Stream[T] {
	seen := statebackend.Value[bool]("seen").TTL(ttl)
	return Process(keyed, name, func(c *Context[K, T], v T) error {
		if _, repeated := seen.Get(c); !repeated {
			seen.Set(c, true)
			c.Emit(v)
		}
		return nil
	}, seen)
}

// DeduplicateByEventTime passes on the first record to come of each key, and
// drops the others whose time is before that one's plus ttl.
//
// It forgets a key when the watermark reaches that time. So a record that the
// watermark has passed is late, unless it is known to be a duplicate. A [Late] may be a part.
func DeduplicateByEventTime[K, T any](keyed Keyed[K, T], name string, ttl time.Duration, parts ...Part) runtime.Stream[T] {
	step, in := keyed.newStep(name)
	step.NeedEventTime()
	seen, lates := statebackend.Value[bool]("seen").EventTTL(ttl), runtime.LateOutput[T](step, "late")
	return process(step, in.Key, append([]Part{seen}, takeLate(lates, parts)...), func(c *Context[K, T]) error {
		s := c.subtask
		late := lates.Emitter(s)
		in.Handle(s, func(v T) {
			switch _, repeated := seen.Get(c); {
			case repeated:
			case s.Time() <= s.Watermark():
				late.Emit(v)
			default:
				seen.Set(c, true)
				c.Emit(v)
			}
		})
		return nil
	})
}
