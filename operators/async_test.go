package operators_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/weirtest"
)

func TestAsyncMatchesItsModel(t *testing.T) {
	for _, unordered := range []bool{false, true} {
		t.Run(fmt.Sprint("unordered=", unordered), func(t *testing.T) {
			eachTrial(t, func(tr *trial) {
				var tried sync.Map
				call := func(_ context.Context, d datum) (datum, error) {
					d.Tags[0]++ // a retry or a restore must not see this
					if _, again := tried.LoadOrStore(d.ID, true); !again && d.ID%7 == 0 {
						return d, errTrial
					}
					if d.ID%40 == 0 {
						time.Sleep(100 * time.Microsecond)
					}
					return d, nil
				}
				options := operators.AsyncOptions{Limit: 1 + tr.IntN(20), Retries: 1, Backoff: 1, Unordered: unordered}
				tr.play(func(job *runtime.Job) {
					results, late := operators.Async(tr.read(job, 0), "call", call, options), operators.LateOutput[datum]()
					observe(tr, "out", results)
					// A result that crossed a watermark would be late here, or on time.
					numberInOrder(byKey(results), late)
					observe(tr, "late", late.Stream())
				})
				var model []string
				for i, a := range tr.arrivals {
					tr.arrivals[i].Tags = []int{a.Tags[0] + 1}
					model = append(model, stamped(tr.arrivals[i].datum, a.At))
				}
				if !unordered && !slices.Equal(tr.outputs["out"].Committed(), model) {
					tr.t.Error("the results are not in the order of the input")
				}
				tr.want("out", model)
				tr.wantLate("late", 0)
			})
		})
	}
}

// A switchboard holds each call until the test answers it.
type switchboard struct {
	calls   chan int // the IDs of records, as they are called for
	answers [20]chan struct{}
	emitted chan string
}

func newSwitchboard() *switchboard {
	s := &switchboard{calls: make(chan int, 100), emitted: make(chan string, 100)}
	for i := range s.answers {
		s.answers[i] = make(chan struct{})
	}
	return s
}

func (s *switchboard) call(ctx context.Context, d datum) (datum, error) {
	d.Tags = append(d.Tags[:0], d.Tags[0]+1)
	s.calls <- d.ID
	select {
	case <-s.answers[d.ID]:
		return d, nil
	case <-ctx.Done():
		return d, ctx.Err()
	}
}

func (s *switchboard) wantCalls(t *testing.T, ids ...int) {
	t.Helper()
	var got []int
	for range ids {
		got = append(got, <-s.calls)
	}
	if slices.Sort(got); !slices.Equal(got, ids) || len(s.calls) > 0 {
		t.Fatalf("calls were made for %v and %d more, want %v", got, len(s.calls), ids)
	}
}

func (s *switchboard) answer(ids ...int) {
	for _, id := range ids {
		close(s.answers[id])
	}
}

func tagged(id, tag int) datum { return datum{ID: id, Tags: []int{tag}} }

func TestAsyncSavesCallsInFlightAsTheyCame(t *testing.T) {
	s := newSwitchboard()
	b := startBench(t, func(in runtime.Stream[datum]) runtime.Stream[datum] {
		// One record becomes more than the limit, so that some calls wait.
		five := operators.FlatMap(in, "five", func(c *operators.Collector[datum], _ datum) error {
			for id := range 5 {
				c.Emit(tagged(id, 0))
			}
			return nil
		})
		return operators.Async(five, "call", s.call, operators.AsyncOptions{Limit: 3})
	}, runtime.Parallelism(2))
	b.in.Queue(datum{})
	s.wantCalls(t, 0, 1, 2)
	s.answer(0, 2)
	s.wantCalls(t, 3)
	b.Checkpoint()
	b.out.Want(tagged(0, 1))
	b.Crash()
	b.Restore(runtime.Parallelism(1))
	s.wantCalls(t, 1, 2, 3)
	s.answer(4, 3, 1)
	b.Settle()
	s.wantCalls(t, 4)
	b.out.Want(tagged(1, 1), tagged(2, 1), tagged(3, 1), tagged(4, 1))
}

func TestUnorderedResultsOvertakeEachOtherButNoWatermark(t *testing.T) {
	s := newSwitchboard()
	b := startBench(t, func(in runtime.Stream[datum]) runtime.Stream[datum] {
		// This step follows each record that is tagged 1 with a watermark.
		step := runtime.NewStep(in.Job(), "mark")
		input, marked := runtime.Input(step, in), runtime.Output[datum](step, "")
		step.Start(func(sub *runtime.Subtask) error {
			input.Handle(sub, func(d datum) {
				mark := d.Tags[0] == 1
				if marked.Emitter(sub).Emit(d); mark {
					sub.EmitWatermark(int64(d.ID))
				}
			})
			return nil
		})
		results := operators.Async(marked.Stream(), "call", s.call, operators.AsyncOptions{Unordered: true})
		return operators.FlatMap(results, "watch", func(c *operators.Collector[datum], d datum) error {
			s.emitted <- fmt.Sprint(d.ID, " after ", max(c.Watermark().UnixMilli(), 0))
			return nil
		})
	})
	want := func(results ...string) {
		t.Helper()
		for _, result := range results {
			if got := <-s.emitted; got != result {
				t.Fatalf("emitted %q, want %q", got, result)
			}
		}
	}
	b.in.Queue(tagged(0, 0), tagged(1, 0), tagged(2, 1), tagged(3, 0), tagged(4, 1), tagged(5, 0))
	s.wantCalls(t, 0, 1, 2, 3, 4, 5)
	s.answer(5, 4, 2)
	want("2 after 0")
	s.answer(1)
	want("1 after 0")
	s.answer(0)
	want("0 after 0", "4 after 2")
	s.answer(3)
	want("3 after 2", "5 after 4")
}

// A racingClock is an hour later at every look.
type racingClock struct {
	hours  atomic.Int64
	alarms chan func()
}

func (c *racingClock) Now() time.Time { return time.Unix(3600*c.hours.Add(1), 0) }

func (c *racingClock) AfterFunc(_ time.Duration, f func()) func() bool {
	c.alarms <- f
	return func() bool { return false }
}

func TestAsyncResultsAreNotLateWhenTheirSourceGoesIdle(t *testing.T) {
	s := newSwitchboard()
	clock := &racingClock{alarms: make(chan func(), 100)}
	b := newBench[datum](t, runtime.ProcessingClock(clock))
	other := weirtest.NewInput[datum](b.Harness)
	b.Start(func(job *runtime.Job) {
		timing := runtime.EventTime(datum.time, 0)
		slow := operators.Async(runtime.Read(job, "slow", b.in.Source(), timing.IdleAfter(time.Second)), "call", s.call, operators.AsyncOptions{})
		both := slow.Union(runtime.Read(job, "other", other.Source(), timing))
		runtime.Write(operators.DeduplicateByEventTime(byKey(both), "once", time.Second), "out", b.out.Sink())
	})
	other.Advance(time.UnixMilli(100))
	b.in.Queue(tagged(0, 0))
	s.wantCalls(t, 0)
	for range 4 { // AdvanceClock would wait for the call
		for range len(clock.alarms) {
			(<-clock.alarms)()
		}
		b.Checkpoint()
	}
	s.answer(0)
	b.Settle()
	b.out.Want(tagged(0, 1))
}

func TestAsyncRetriesAndGivesUp(t *testing.T) {
	hang := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	fail := func(context.Context) error { return errTrial }
	for name, tc := range map[string]struct {
		call    func(context.Context) error
		options operators.AsyncOptions
		tries   int64
		want    string
	}{
		"no retries by default": {fail, operators.AsyncOptions{}, 1, `step "call": call failed on try 1: injected failure`},
		"retries":               {fail, operators.AsyncOptions{Retries: 70, Backoff: 1}, 71, "on try 71"},
		"RetryIf":               {fail, operators.AsyncOptions{Retries: 5, RetryIf: func(err error) bool { return !errors.Is(err, errTrial) }}, 1, "on try 1"},
		"timeout":               {hang, operators.AsyncOptions{Retries: 1, Backoff: 1, Timeout: time.Millisecond}, 2, "no result within 1ms"},
		"panic":                 {func(context.Context) error { panic("boom") }, operators.AsyncOptions{Retries: 3}, 1, `step "call": panic: boom`},
	} {
		t.Run(name, func(t *testing.T) {
			var tries atomic.Int64
			b := startBench(t, func(in runtime.Stream[datum]) runtime.Stream[int] {
				return operators.Async(in, "call", func(ctx context.Context, _ datum) (int, error) {
					tries.Add(1)
					return 0, tc.call(ctx)
				}, tc.options)
			})
			if err := b.Failure(func() { b.in.Send(datum{}) }); !strings.Contains(err.Error(), tc.want) || tries.Load() != tc.tries {
				t.Errorf("after %d tries: %v; want %d and %q", tries.Load(), err, tc.tries, tc.want)
			}
		})
	}
}

func TestAsyncOrFallsBackOnAFailureButNotOnAStop(t *testing.T) {
	s := newSwitchboard()
	call := func(timeout time.Duration) func(runtime.Stream[datum]) runtime.Stream[datum] {
		return func(in runtime.Stream[datum]) runtime.Stream[datum] {
			return operators.AsyncOr(in, "call", s.call, func(d datum, err error) (datum, error) {
				if s.emitted <- err.Error(); !errors.Is(err, context.DeadlineExceeded) {
					return d, err
				}
				return d, nil
			}, operators.AsyncOptions{Timeout: timeout})
		}
	}
	b := startBench(t, call(time.Hour))
	b.in.Queue(tagged(0, 7))
	s.wantCalls(t, 0)
	b.upgrade(call(time.Millisecond))
	b.Settle()
	if b.out.Want(tagged(0, 7)); len(s.emitted) != 1 {
		t.Errorf("the fallback was called %d times, want once", len(s.emitted))
	}
}
