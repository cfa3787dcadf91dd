package exchange

import "time"

// An Alignment is what happened at a gate between a barrier's first copy and its last.
type Alignment struct {
	First     time.Time // when a channel first stood at the barrier
	Processed int64     // bytes, since then
	Unaligned bool
	// InFlight is what the barrier overtook, oldest first on each channel. The
	// batches stay queued; only their records from Next on count.
	InFlight []InFlight

	of *Barrier
}

// InFlight is a batch that a checkpoint must hold.
type InFlight struct {
	Edge  int
	Batch Payload
}

// announce notes that a channel has queued b. The caller holds g.mu.
func (g *Gate) announce(b *Barrier) {
	if b.ID > g.newest {
		g.barrier, g.newest, g.arrived = b, b.ID, 0
	}
	if b.ID == g.newest {
		g.arrived++
		g.consumer.Interrupt()
	}
}

// atBarrier reports whether c must wait for the other channels. It drops
// barriers that were passed or aborted. The caller holds g.mu.
func (g *Gate) atBarrier(c *Channel) bool {
	for len(c.queue) > 0 && c.queue[0].barrier != nil {
		if b := c.queue[0].barrier; b == g.barrier && b.Context.Err() == nil {
			return true
		}
		c.pop()
	}
	return false
}

// Barrier returns the barrier that the task can act on now, if any: one that
// every channel stands at, or an overdue one that every channel has queued.
func (g *Gate) Barrier() *Barrier {
	g.mu.Lock()
	defer g.mu.Unlock()
	b := g.barrier
	if b == nil || b.Context.Err() != nil {
		g.alignment = Alignment{}
		return nil
	}
	if g.alignment.of != b {
		g.alignment = Alignment{of: b}
	}
	overdue := b.Overdue.Load()
	ready := g.arrived == len(g.channels) && (overdue || len(g.replay) == 0)
	for _, c := range g.channels {
		if c != g.from && g.atBarrier(c) {
			if g.alignment.First.IsZero() {
				g.alignment.First = time.Now()
			}
		} else if !overdue || !c.link.Overtakable {
			ready = false
		}
	}
	if !ready {
		return nil
	}
	return b
}

// Pass lets input flow past b, which [Gate.Barrier] has just returned.
func (g *Gate) Pass(b *Barrier) Alignment {
	g.mu.Lock()
	defer g.mu.Unlock()
	a := g.alignment
	add := func(c *Channel, m message) {
		if m.batch != nil {
			a.InFlight = append(a.InFlight, InFlight{c.link.Edge, m.batch})
		}
	}
	if g.from != nil {
		add(g.from, g.current)
	}
	for _, channels := range [][]*Channel{g.replay, g.channels} {
		for _, c := range channels {
			for _, m := range c.queue {
				if m.barrier == b {
					break
				}
				add(c, m)
			}
		}
	}
	a.Unaligned = len(a.InFlight) > 0
	if g.alignment = (Alignment{}); g.barrier == b {
		g.barrier = nil
	}
	return a
}
