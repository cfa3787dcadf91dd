package weirtest

import (
	"sync"
	"time"
)

// Now returns the job's processing time. It starts at midnight UTC on 1 January 2030.
func (h *Harness) Now() time.Time { return h.clock.Now() }

// AdvanceClock moves processing time on, in one leap. Timers that are then due
// fire in order, state expires, and inputs count the time as quiet.
func (h *Harness) AdvanceClock(d time.Duration) {
	h.t.Helper()
	if d < 0 {
		h.t.Fatalf("weirtest: advance the clock by %v: it cannot go back", d)
	}
	// Sources first note that they have nothing to read, so that all of d counts.
	h.Settle()
	h.clock.advance(0)
	h.settle()
	h.clock.advance(d)
	h.settle()
}

// A clock is a [runtime.Clock] that stands still.
type clock struct {
	mu      sync.Mutex
	elapsed time.Duration
	alarms  map[*func()]struct{}
}

func (c *clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).Add(c.elapsed)
}

// AfterFunc calls f at the next advance. The runtime's alarms only make it look
// at the clock, so an early one does no harm.
func (c *clock) AfterFunc(_ time.Duration, f func()) (stop func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.alarms == nil {
		c.alarms = map[*func()]struct{}{}
	}
	c.alarms[&f] = struct{}{}
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		_, set := c.alarms[&f]
		delete(c.alarms, &f)
		return set
	}
}

func (c *clock) advance(d time.Duration) {
	c.mu.Lock()
	alarms := c.alarms
	c.elapsed, c.alarms = c.elapsed+d, nil
	c.mu.Unlock()
	for f := range alarms {
		(*f)()
	}
}
