package exchange

import (
	"sync/atomic"

	"github.com/weir-stream/weir/runtime/internal/mailbox"
)

// A Channel is the queue from one producer to one consumer along one edge.
type Channel struct {
	gate     *Gate
	producer *mailbox.Mailbox // nil for replayed records
	link     Link
	full     atomic.Bool

	// Guarded by gate.mu.
	queue          []message
	records, bytes int // queued or being processed
	spare          []Payload

	// The consumer's own.
	watermark int64
	idle      bool
}

// A Link is what a gate must know about an edge.
type Link struct {
	Edge int // which of the consumer's edges
	// Timed says that the producer's watermarks mean something before the end.
	Timed bool
	// InStep says that all the producer's subtasks are told the same watermarks.
	InStep bool
	// Overtakable says that queued records can be routed again after a rescale,
	// so that a barrier may pass them.
	Overtakable bool
	// MaxBytes bounds the queue.
	MaxBytes int
}

// overdraft is how far one callback may overfill a channel before it is made
// to wait. Within it, the task gets back to its mailbox, and so to barriers.
const overdraft = 16 << 10

// send never waits. It returns an empty batch to reuse, if there is one, and
// whether the channel is past its overdraft.
func (c *Channel) send(m message) (spare Payload, overdrawn bool) {
	g := c.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if n := len(c.queue); m.barrier == nil && m.batch == nil && n > 0 && c.queue[n-1].barrier == nil {
		c.queue[n-1].watermark, c.queue[n-1].idle = m.watermark, m.idle
		return nil, false
	}
	c.queue = append(c.queue, m)
	if m.barrier != nil {
		g.announce(m.barrier)
		return nil, false
	}
	g.consumer.Wake()
	if m.batch == nil {
		return nil, false
	}
	records, bytes := m.batch.size()
	c.records, c.bytes = c.records+records, c.bytes+bytes
	limit := int(g.limit.Load())
	if c.records >= limit || c.bytes >= c.link.MaxBytes {
		c.full.Store(true)
	}
	if n := len(c.spare); n > 0 {
		spare, c.spare = c.spare[n-1], c.spare[:n-1]
	}
	return spare, c.records > limit+overdraft || c.bytes > 4*c.link.MaxBytes
}

func (c *Channel) pop() message {
	m, n := c.queue[0], len(c.queue)-1
	if n < 32 { // short, as nearly all are, so keep its memory
		copy(c.queue, c.queue[1:])
		c.queue[n], c.queue = message{}, c.queue[:n]
	} else {
		c.queue[0], c.queue = message{}, c.queue[1:]
	}
	return m
}

// recycle takes back a processed batch. The caller holds gate.mu.
func (c *Channel) recycle(batch Payload, records, bytes int) {
	if c.producer == nil {
		return
	}
	c.records, c.bytes = c.records-records, c.bytes-bytes
	if len(c.spare) < maxLimit/maxBatch+2 && bytes <= c.link.MaxBytes {
		c.spare = append(c.spare, batch)
	}
	// Waking the producer only at half saves switching between the two.
	if c.full.Load() && c.records <= int(c.gate.limit.Load())/2 && c.bytes <= c.link.MaxBytes/2 {
		c.full.Store(false)
		c.producer.Wake()
	}
}
