package traces

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	queueSize = 2048 // root spans that may wait for one reporter, besides those of records
	batchSize = 128  // most of them in one call of Report
)

var (
	errTooSlow   = errors.New("its queue is full: spans arrive faster than it delivers them")
	errOutOfTime = errors.New("it had not finished when the time for closing ran out")
)

// A lane is one reporter's queue. The spans of traced records wait apart and go
// last, so that they take neither room nor time from the job's own.
type lane struct {
	session Session
	wake    chan struct{}
	// trouble carries the first problem to the log, or nil if there was none.
	trouble chan error

	mu      sync.Mutex
	own     []Span
	records backlog
	due     time.Time // when a batch of records goes, full or not
	closing bool
	pending int64 // spans queued or being reported
	dropped int64
}

func newLane(session Session) *lane {
	return &lane{session: session, wake: make(chan struct{}, 1), trouble: make(chan error, 1)}
}

func (l *lane) add(s Span, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch self := s.Position.Self; {
	case l.closing:
		l.dropped++
	case !self.IsValid() && len(l.own) < queueSize:
		l.own = append(l.own, s)
		l.pending++
		offer(l.wake, struct{}{})
	case self.IsValid() && l.records.admits(self.TraceID(), now):
		if l.records.size == 0 {
			l.due = now.Add(recordLinger)
		}
		if l.pending++; l.records.push(s) {
			offer(l.wake, struct{}{})
		}
	default:
		l.dropped++
		offer(l.trouble, errTooSlow)
	}
}

// seal has deliver return once the queue is empty.
func (l *lane) seal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closing = true
	offer(l.wake, struct{}{})
}

// deliver runs the reporter. Records have a context of their own, which ends first.
func (l *lane) deliver(ctx, recordCtx context.Context) {
	defer func() { offer(l.trouble, l.close(ctx)) }()
	recordCtx, giveUp := context.WithCancel(recordCtx)
	defer giveUp()
	for batch := l.next(); batch != nil; batch = l.next() {
		within := ctx
		if batch[0].Position.Self.IsValid() {
			within = recordCtx
		}
		n, err := 0, errOutOfTime
		if within.Err() == nil {
			n, err = report(within, l.session, batch)
		}
		if err != nil {
			offer(l.trouble, err)
		}
		l.mu.Lock()
		l.pending -= int64(len(batch))
		l.dropped += int64(len(batch) - n)
		if l.closing && n == 0 && within == recordCtx { // the job should not wait to hear the same of every batch
			giveUp()
		}
		l.mu.Unlock()
	}
}

// next waits for a batch, and returns nil if there will be no more.
func (l *lane) next() []Span {
	for {
		batch, linger, closing := l.take()
		if batch != nil || closing {
			return batch
		}
		select {
		case <-l.wake:
		case <-linger:
		}
	}
}

func (l *lane) take() (batch []Span, linger <-chan time.Time, closing bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch wait := time.Until(l.due); {
	case len(l.own) > 0:
		batch = slices.Clone(l.own[:min(len(l.own), batchSize)])
		l.own = slices.Delete(l.own, 0, len(batch))
	case l.records.size == 0:
	case l.records.size >= recordBatchSize || l.closing || wait <= 0:
		batch, l.due = l.records.pop(), time.Now().Add(recordLinger)
	default:
		linger = time.After(wait)
	}
	return batch, linger, l.closing
}

func (l *lane) counts() (pending, dropped int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.pending, l.dropped
}

func (l *lane) close(ctx context.Context) error {
	return guard(func() error { return l.session.Close(ctx) })
}

// offer sends v unless c is full.
func offer[T any](c chan<- T, v T) {
	select {
	case c <- v:
	default:
	}
}
