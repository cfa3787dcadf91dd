package operators

import (
	"time"

	"github.com/weir-stream/weir/operators/internal/window"
)

// A Window says how to cut each key's records into windows, and when those emit.
// Windows are in event time unless they say otherwise, and exclude their end. One
// without records emits nothing. Durations must be whole milliseconds.
//
// A checkpoint can be restored only into the same windows; just [Window.EarlyEvery] may change.
type Window struct{ spec window.Spec }

// Tumbling windows follow one another without overlap, from the Unix epoch.
func Tumbling(size time.Duration) Window { return Sliding(size, size) }

// Sliding windows start at every multiple of slide from the Unix epoch. A record
// is stored and aggregated once, however many of them hold it.
func Sliding(size, slide time.Duration) Window {
	return Window{window.Spec{Kind: window.Sliding, Size: size, Slide: slide}}
}

// Days are the calendar days of a time zone, so some have 23 or 25 hours.
func Days(zone *time.Location) Window { return Window{window.Spec{Kind: window.Days, Zone: zone}} }

// Sessions hold records that are each at most gap after the one before. A session
// starts with its first record, and ends a gap after its last.
func Sessions(gap time.Duration) Window { return Window{window.Spec{Kind: window.Sessions, Size: gap}} }

// Counted windows each hold n of a key's records, as they arrive. Those left over
// when the input ends make a last, shorter window.
func Counted(n int) Window { return CountedSliding(n, n) }

// CountedSliding windows hold a key's last n records, or as many as it has had,
// after every slide records. They are kept for as long as the job runs.
func CountedSliding(n, slide int) Window {
	return Window{window.Spec{Kind: window.Counted, Records: n, Step: slide}}
}

// Offset starts tumbling or sliding windows d later, or days when the zone's clocks show midnight plus d.
func (w Window) Offset(d time.Duration) Window {
	w.spec.Offset = d
	return w
}

// MaxLength ends a session d after its start at the latest; the next record
// starts another. The cuts are those of the records in time order, however they arrive.
func (w Window) MaxLength(d time.Duration) Window {
	w.spec.MaxLength = d
	return w
}

// AllowLateness keeps a window until the watermark is d past it. Each record
// that comes meanwhile emits an [Update].
func (w Window) AllowLateness(d time.Duration) Window {
	w.spec.Lateness = d
	return w
}

// EarlyEvery emits, at every multiple of d on the wall clock, an [Early] result
// for each open window that has changed since the last.
func (w Window) EarlyEvery(d time.Duration) Window {
	w.spec.Early = d
	return w
}

// ProcessingTime places records by the wall clock as they reach the step. They need
// no event time and are never late, but a replay gives other results.
func (w Window) ProcessingTime() Window {
	w.spec.Processing = true
	return w
}
