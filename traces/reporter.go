package traces

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
)

// Job tells a reporter whose spans it will receive.
type Job struct {
	Name   string
	Logger *slog.Logger
}

// A Reporter is a destination for spans. One Reporter may serve many jobs, at
// once or in turn: each opens a Session of its own.
type Reporter interface {
	// Open prepares for one run of a job; ctx covers only the call. An error
	// refuses the job's start, so it is for bad configuration and not for a
	// destination that is down.
	Open(ctx context.Context, job Job) (Session, error)
}

// A Session takes the spans of one run of one job. Its methods are called from
// one goroutine. They may block, but should return once their context ends.
type Session interface {
	// Report delivers root spans, oldest first, and may keep or change them. It
	// returns how many it dealt with and, if not all, why. The rest count as
	// dropped, and are not offered again. Spans of traced records come in calls
	// of their own, which the others may overtake.
	Report(ctx context.Context, spans []Span) (int, error)
	// Close is called once, last.
	Close(ctx context.Context) error
}

// ReporterFunc returns a reporter that calls report with each root span. Calls
// never overlap, even when jobs share the reporter.
func ReporterFunc(report func(Span)) Reporter {
	return Each(func(_ context.Context, _ Job, s Span) error {
		report(s)
		return nil
	})
}

// Each is [ReporterFunc] for a function that can block or fail. An error or a
// panic drops only the span that met it.
func Each(report func(ctx context.Context, job Job, s Span) error) Reporter {
	return &each{report: report}
}

type each struct {
	mu     sync.Mutex
	report func(context.Context, Job, Span) error
}

func (e *each) Open(_ context.Context, job Job) (Session, error) { return eachSession{e, job}, nil }

type eachSession struct {
	*each
	job Job
}

func (e eachSession) Report(ctx context.Context, spans []Span) (n int, first error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range spans {
		if err := ctx.Err(); err != nil {
			return n, cmp.Or(first, err)
		}
		if err := guard(func() error { return e.report(ctx, e.job, s) }); err != nil {
			first = cmp.Or(first, err)
			continue
		}
		n++
	}
	return n, first
}

func (eachSession) Close(context.Context) error { return nil }

// guard turns a reporter's panic into an error.
func guard(call func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return call()
}
