package traces

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

const (
	queueSize = 2048 // root spans that may wait for one reporter
	batchSize = 128  // most root spans in one call of Report
	// closeGrace is how long a cancelled reporter has to return before Close
	// leaves it behind.
	closeGrace = 500 * time.Millisecond
)

// A Dispatcher hands one job's spans to its reporters. Any goroutine may call
// its methods.
type Dispatcher struct {
	lanes   []*lane
	cancel  context.CancelFunc // interrupts the reporters
	running sync.WaitGroup

	mu      sync.Mutex
	closing bool // the queues are closed
	closed  bool // nobody waits for the reporters any more
	dropped int64
}

// A lane is one reporter's queue.
type lane struct {
	session Session
	queue   chan Span
	pending int64 // spans queued or being reported; under Dispatcher.mu
	// trouble carries the first problem to the log, or nil if there was none.
	trouble chan error
}

// NewDispatcher opens the reporters; if one fails, it closes the others. They
// work until [Dispatcher.Close], even after ctx ends, so that the last spans of
// a cancelled job arrive. With no reporter, failed spans go to the job's logger.
func NewDispatcher(ctx context.Context, job Job, reporters ...Reporter) (*Dispatcher, error) {
	job.Logger = cmp.Or(job.Logger, slog.Default())
	if len(reporters) == 0 {
		reporters = []Reporter{Each(logFailure)}
	}
	d := &Dispatcher{}
	for i, r := range reporters {
		session, err := open(ctx, job, r)
		if err != nil {
			err = fmt.Errorf("open trace reporter %d of %d: %w", i+1, len(reporters), err)
			for _, l := range d.lanes {
				err = errors.Join(err, l.close(ctx))
			}
			return nil, err
		}
		d.lanes = append(d.lanes, &lane{session: session, queue: make(chan Span, queueSize), trouble: make(chan error, 1)})
	}
	ctx, d.cancel = context.WithCancel(context.WithoutCancel(ctx))
	for i, l := range d.lanes {
		d.running.Go(func() { d.deliver(ctx, l) })
		// Logging has its own goroutine: a stuck reporter may hold the logger's lock.
		d.running.Go(func() {
			if err := <-l.trouble; err != nil {
				job.Logger.Warn("a trace reporter failed or fell behind; further dropped spans are only counted",
					"reporter", i+1, "error", err)
			}
		})
	}
	return d, nil
}

// Add queues a copy of s for every reporter, with unset times filled in. It
// never waits: a reporter whose queue is full misses the span.
func (d *Dispatcher) Add(s Span) {
	now := time.Now()
	for _, l := range d.lanes {
		d.enqueue(l, s.edited(func(s *Span) { s.fillTimes(now) }))
	}
}

func (d *Dispatcher) enqueue(l *lane, s Span) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closing {
		d.dropped++
		return
	}
	select {
	case l.queue <- s:
		l.pending++
	default:
		d.dropped++
		l.complain(errTooSlow)
	}
}

var errTooSlow = errors.New("its queue is full: spans arrive faster than it delivers them")

// Dropped returns how many root spans were lost, counting a span once for each
// reporter that missed it.
func (d *Dispatcher) Dropped() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	dropped := d.dropped
	if d.closed {
		for _, l := range d.lanes {
			dropped += l.pending
		}
	}
	return dropped
}

// Close delivers the queued spans until ctx ends, drops the rest and closes the
// reporters. Give it a fresh deadline, not the context of a cancelled job. It
// leaves a goroutine behind only for a reporter that ignores its context.
func (d *Dispatcher) Close(ctx context.Context) {
	d.mu.Lock()
	if !d.closing {
		d.closing = true
		for _, l := range d.lanes {
			close(l.queue)
		}
	}
	d.mu.Unlock()

	stopped := make(chan struct{})
	go func() {
		d.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-ctx.Done():
	}
	d.interrupt()
	select {
	case <-stopped:
	case <-time.After(closeGrace):
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
}

// interrupt cancels the reporters. It speaks for those with work left, since
// one that ignores its context never gets to say what it lost.
func (d *Dispatcher) interrupt() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, l := range d.lanes {
		if l.pending > 0 {
			l.complain(errOutOfTime)
		}
	}
	d.cancel()
}

// deliver runs one reporter until its queue is closed and empty.
func (d *Dispatcher) deliver(ctx context.Context, l *lane) {
	defer func() { l.complain(l.close(ctx)) }()
	for s := range l.queue {
		batch := []Span{s}
		for len(batch) < batchSize && len(l.queue) > 0 {
			batch = append(batch, <-l.queue)
		}
		n, err := 0, errOutOfTime
		if ctx.Err() == nil {
			n, err = report(ctx, l.session, batch)
		}
		if err != nil {
			l.complain(err)
		}
		d.mu.Lock()
		l.pending -= int64(len(batch))
		d.dropped += int64(len(batch) - n)
		d.mu.Unlock()
	}
}

var errOutOfTime = errors.New("it had not finished when the time for closing ran out")

func (l *lane) complain(err error) {
	select {
	case l.trouble <- err:
	default:
	}
}

func (l *lane) close(ctx context.Context) error {
	return guard(func() error { return l.session.Close(ctx) })
}

func open(ctx context.Context, job Job, r Reporter) (session Session, err error) {
	if r == nil {
		return nil, errors.New("the reporter is nil")
	}
	err = guard(func() (err error) {
		session, err = r.Open(ctx, job)
		return err
	})
	if err == nil && session == nil {
		err = fmt.Errorf("%T returned no session", r)
	}
	return session, err
}

// report calls a session, and holds it to its contract.
func report(ctx context.Context, session Session, spans []Span) (n int, err error) {
	if len(spans) == 0 {
		return 0, nil
	}
	err = guard(func() (err error) {
		n, err = session.Report(ctx, spans)
		return err
	})
	n = min(max(n, 0), len(spans))
	if err == nil && n < len(spans) {
		err = fmt.Errorf("it took %d of %d spans and gave no reason", n, len(spans))
	}
	return n, err
}

func logFailure(ctx context.Context, job Job, s Span) error {
	if s.Failure != "" {
		job.Logger.WarnContext(ctx, "span failed", "span", s.Name, "failure", s.Failure)
	}
	return nil
}
