package weirtest

import (
	"context"
	"slices"
	"time"

	"github.com/weir-stream/weir/runtime"
)

// An Input is a source that the test feeds. It has one split, and can be read again after a crash.
type Input[T any] struct {
	cursor *cursor
	items  []item[T] // under Harness.mu
}

type item[T any] struct {
	kind      itemKind
	record    T
	watermark time.Time
}

type itemKind uint8

const (
	recordItem itemKind = iota
	watermarkItem
	caughtUpItem
)

// A cursor counts an input's items, of which its end is the last. It is under Harness.mu.
type cursor struct {
	h        *Harness
	given    int // by the test
	saved    int // surely in the last checkpoint
	released int // for the source to read
	fed      int // to the current attempt
	attempts int
	feed     interface{ Held() bool }
	ended    bool
	used     bool // by the current job
}

func (c *cursor) rewind()        { c.released, c.used = c.saved, false; c.restart() }
func (c *cursor) restart()       { c.fed, c.attempts, c.feed = -1, c.attempts+1, nil }
func (c *cursor) held() bool     { return c.feed != nil && c.feed.Held() }
func (c *cursor) behind() bool   { return c.used && c.fed < c.released && !c.held() }
func (c *cursor) starting() bool { return c.behind() && c.feed == nil }
func (c *cursor) atEnd() bool    { return c.ended && max(c.released, c.fed) == c.given }

// give releases so many more items, now and after every crash that loses them.
func (c *cursor) give(n int, last bool) {
	var upTo int
	c.h.update(func() { c.given, c.ended = c.given+n, last; upTo = c.given })
	release := func() { c.h.update(func() { c.released = upTo }) }
	c.h.journal, c.h.unsettled = append(c.h.journal, release), true
	release()
}

func (c *cursor) end() {
	if !c.ended {
		c.give(1, true)
	}
}

// NewInput adds an input to a harness.
func NewInput[T any](h *Harness) *Input[T] {
	in := &Input[T]{cursor: &cursor{h: h}}
	h.update(func() { h.inputs = append(h.inputs, in.cursor) })
	return in
}

// Send gives the job records one by one, each after the last has had all its
// effects. It gives them away, and a crash has them read again, so no step may
// change what they point to.
func (in *Input[T]) Send(records ...T) {
	in.cursor.h.t.Helper()
	for _, record := range records {
		in.Queue(record)
		in.cursor.h.Settle()
	}
}

// Queue is [Input.Send] that does not wait. It is far faster, and leaves batches,
// and so the moments when the watermark moves, to chance.
func (in *Input[T]) Queue(records ...T) {
	in.cursor.h.t.Helper()
	items := make([]item[T], len(records))
	for i, record := range records {
		items[i].record = record
	}
	in.add(items...)
}

// Advance moves the input's watermark: no more records up to that time are
// expected. Records move it too, as the timing given to [runtime.Read] says.
func (in *Input[T]) Advance(watermark time.Time) {
	in.cursor.h.t.Helper()
	in.add(item[T]{kind: watermarkItem, watermark: watermark})
	in.cursor.h.Settle()
}

// CaughtUp says that a table is loaded, which starts the streams that wait for it.
func (in *Input[T]) CaughtUp() {
	in.cursor.h.t.Helper()
	in.add(item[T]{kind: caughtUpItem})
	in.cursor.h.Settle()
}

// End ends the input. After the last one, the job finishes.
func (in *Input[T]) End() {
	in.cursor.h.t.Helper()
	in.cursor.end()
	in.cursor.h.Settle()
}

func (in *Input[T]) add(items ...item[T]) {
	h := in.cursor.h
	h.t.Helper()
	if in.cursor.ended {
		h.t.Fatal("weirtest: feed an input: it has ended")
	}
	h.update(func() { in.items = append(in.items, items...) })
	in.cursor.give(len(items), false)
}

// Source returns the input for [runtime.Read]. Call it once in each job.
func (in *Input[T]) Source() runtime.Source[T, int] {
	c, h := in.cursor, in.cursor.h
	h.t.Helper()
	if c.used {
		h.t.Fatal("weirtest: an input is read twice (use its stream twice, or make another input)")
	}
	h.update(func() { c.used = true })
	return runtime.Source[T, int]{
		Endless: true,
		Read:    in.read,
		Splits: func(_ context.Context, known []runtime.Split[int]) ([]runtime.Split[int], error) {
			h.update(func() {
				h.attempts++
				if c.restart(); len(known) > 0 && known[0].Done {
					c.fed = c.given
				}
			})
			return []runtime.Split[int]{{ID: "input"}}, nil
		},
	}
}

func (in *Input[T]) read(ctx context.Context, split runtime.Split[int], feed *runtime.Feed[T, int]) error {
	c, h := in.cursor, in.cursor.h
	var loaded bool
	h.update(func() {
		c.feed = feed
		loaded = slices.ContainsFunc(in.items[:split.Position], func(it item[T]) bool { return it.kind == caughtUpItem })
	})
	if loaded { // every attempt waits to hear it
		if err := feed.CaughtUp(split.Position); err != nil {
			return err
		}
	}
	for next := split.Position; ; {
		h.mu.Lock()
		items, last, changed := in.items[next:max(next, min(c.released, len(in.items)))], c.atEnd(), h.changed
		reported, attempt := c.fed == next, c.attempts
		h.mu.Unlock()
		for _, it := range items {
			next++
			if err := it.feed(feed, next); err != nil {
				return err
			}
		}
		if err := feed.Flush(); err != nil {
			return err
		}
		if last {
			// The context ends once the runtime knows that this has returned.
			context.AfterFunc(ctx, func() {
				h.update(func() {
					if c.attempts == attempt {
						c.fed = next + 1
					}
				})
			})
			return nil
		}
		if len(items) > 0 || !reported {
			h.update(func() { c.fed = next })
		}
		select {
		case <-changed:
		case <-h.run.crash:
			return errCrash
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (it item[T]) feed(feed *runtime.Feed[T, int], next int) error {
	switch it.kind {
	case watermarkItem:
		return feed.Advance(next, it.watermark)
	case caughtUpItem:
		return feed.CaughtUp(next)
	}
	return feed.Add(it.record, next)
}
