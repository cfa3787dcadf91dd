package operators_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

type textContext = operators.Context[int, string]

// A lease is a resource that counts how many of its kind are open.
type lease struct{ closed bool }

func leases(open *atomic.Int64) *operators.Resource[*lease] {
	return operators.PerSubtask("lease", func(context.Context, int) (*lease, error) {
		open.Add(1)
		return &lease{}, nil
	}, func(l *lease) error {
		l.closed = true
		open.Add(-1)
		return nil
	})
}

func TestProcessTimersMatchTheirModel(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		var open atomic.Int64
		tr.play(func(job *runtime.Job) {
			late, alarms, lease := operators.SideOutput[datum]("late"), operators.SideOutput[string]("alarms"), leases(&open)
			event := operators.EventTimer("event", func(c *textContext, at time.Time) error {
				c.Emit(fmt.Sprint(c.Key(), at.UnixMilli()))
				return nil
			})
			alarm := operators.ProcessingTimer("alarm", func(c *textContext, at time.Time) error {
				if at.After(c.Now()) && !c.Ended() {
					return runtime.Permanent(errors.New("a timer fired early"))
				}
				alarms.Emit(c, fmt.Sprint(c.Key(), at.UnixMilli()))
				return nil
			})
			observe(tr, "out", onTime(operators.Process(tr.keyed(job, 0), "timers", func(c *textContext, d datum) error {
				if lease.Get(c).closed {
					return runtime.Permanent(errors.New("a resource was closed early"))
				}
				if !c.Time().After(c.Watermark()) {
					late.Emit(c, d)
					return nil
				}
				event.Set(c, c.Time().Add(5*time.Millisecond))
				event.Delete(c, c.Time().Add(3*time.Millisecond))
				alarm.Set(c, c.Now().Add(time.Duration(1+d.ID%4)*time.Second))
				alarm.Delete(c, c.Now().Add(time.Duration(1+d.ID%3)*time.Second))
				return nil
			}, event, alarm, late, alarms, lease)))
			observe(tr, "late", late.Stream())
			runtime.Write(alarms.Stream(), "alarms", tr.output("alarms").Sink())
		})
		events, alarms := map[string]bool{}, map[string]bool{}
		for _, a := range tr.timely(0) {
			events[stamped(fmt.Sprint(a.Key, a.At+5), a.At+5)] = true
			delete(events, stamped(fmt.Sprint(a.Key, a.At+3), a.At+3))
			alarms[fmt.Sprint(a.Key, a.now+int64(1+a.ID%4)*1000)] = true
			delete(alarms, fmt.Sprint(a.Key, a.now+int64(1+a.ID%3)*1000))
		}
		tr.want("out", slices.Collect(maps.Keys(events)))
		tr.want("alarms", slices.Collect(maps.Keys(alarms)))
		tr.wantLate("late", 0)
		if n := open.Load(); n != 0 {
			tr.t.Errorf("%d resources were left open", n)
		}
	})
}

// remember emits what a key's value, list and map hold, and then adds the record to each.
func remember(keyed operators.Keyed[int, datum], clock statebackend.Clock, ttl time.Duration) runtime.Stream[string] {
	last, list, slots := statebackend.Value[int]("last"), statebackend.List[int]("list"), statebackend.Map[int, int]("slots")
	if clock == statebackend.EventTime {
		last, list, slots = last.EventTTL(ttl), list.EventTTL(ttl), slots.EventTTL(ttl)
	} else {
		last, list, slots = last.TTL(ttl), list.TTL(ttl), slots.TTL(ttl)
	}
	return operators.Process(keyed, "remember", func(c *textContext, d datum) error {
		if c.Time().After(c.Watermark()) {
			id, _ := last.Get(c)
			c.Emit(fmt.Sprint(id, slices.Collect(list.All(c)), maps.Collect(slots.All(c))))
			last.Set(c, d.ID)
			list.Append(c, d.ID)
			slots.Put(c, d.ID%4, d.ID)
		}
		return nil
	}, last, list, slots)
}

func TestTTLMatchesItsModel(t *testing.T) {
	for clock, tc := range map[statebackend.Clock]struct {
		ttl  time.Duration
		time func(arrival) int64
	}{
		statebackend.EventTime:      {25 * time.Millisecond, func(a arrival) int64 { return a.At }},
		statebackend.ProcessingTime: {3 * time.Second, func(a arrival) int64 { return a.now }},
	} {
		t.Run(clock.String(), func(t *testing.T) {
			eachTrial(t, func(tr *trial) {
				tr.play(func(job *runtime.Job) { observe(tr, "out", remember(tr.keyed(job, 0), clock, tc.ttl)) })
				var model []string
				history := map[int][]arrival{}
				for _, a := range tr.timely(0) {
					last, list, slots := 0, []int{}, map[int]int{}
					for _, old := range history[a.Key] {
						last = 0
						if delete(slots, old.ID%4); tc.time(a) < tc.time(old)+tc.ttl.Milliseconds() {
							last, list, slots[old.ID%4] = old.ID, append(list, old.ID), old.ID
						}
					}
					history[a.Key], model = append(history[a.Key], a), append(model, stamped(fmt.Sprint(last, list, slots), a.At))
				}
				tr.want("out", model)
			})
		})
	}
}

func TestCoProcessMatchesItsModel(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		// Left records add to their key's sum for a period, and right ones subtract.
		sums := statebackend.Map[int64, int]("sums")
		end := operators.EventTimer("end", func(c *textContext, at time.Time) error {
			sum, _ := sums.Get(c, at.UnixMilli())
			sums.Delete(c, at.UnixMilli())
			c.Emit(fmt.Sprint(c.Key(), sum))
			return nil
		})
		add := func(sign int) func(*textContext, datum) error {
			return func(c *textContext, d datum) error {
				if c.Time().After(c.Watermark()) {
					sum, _ := sums.Get(c, d.At|15)
					sums.Put(c, d.At|15, sum+sign*d.ID)
					end.Set(c, time.UnixMilli(d.At|15))
				}
				return nil
			}
		}
		tr.play(func(job *runtime.Job) {
			observe(tr, "out", onTime(operators.CoProcess(tr.keyed(job, 0), tr.keyed(job, 1), "net", add(1), add(-1), sums, end)))
		})
		totals := map[[2]int64]int{}
		for _, a := range slices.Concat(tr.timely(0), tr.timely(1)) {
			totals[[2]int64{int64(a.Key), a.At | 15}] += (1 - 2*a.input) * a.ID
		}
		var model []string
		for group, sum := range totals {
			model = append(model, stamped(fmt.Sprint(group[0], sum), group[1]))
		}
		tr.want("out", model)
	})
}

func TestResourcesAreClosedAfterAnyFailure(t *testing.T) {
	broken := operators.PerSubtask("broken", func(context.Context, int) (int, error) { return 0, errTrial }, func(int) error {
		t.Error("a resource that did not open was closed")
		return nil
	})
	for want, tc := range map[string]struct {
		f     func() error
		parts []operators.Part
	}{
		"injected failure":                {f: func() error { return errTrial }},
		"panic: boom":                     {f: func() error { panic("boom") }},
		`open "broken": injected failure`: {parts: []operators.Part{broken}},
	} {
		var open atomic.Int64
		b := newBench[string](t, runtime.Parallelism(3))
		err := b.Failure(func() {
			b.upgrade(func(in runtime.Stream[datum]) runtime.Stream[string] {
				return operators.Process(byKey(in), "use", func(*textContext, datum) error { return tc.f() }, append([]operators.Part{leases(&open)}, tc.parts...)...)
			})
			if n := open.Load(); n != 3 {
				t.Errorf("%d resources are open, want one in each subtask", n)
			}
			b.in.Send(datum{})
		})
		if !strings.Contains(err.Error(), want) || open.Load() != 0 {
			t.Errorf("%d resources are open after %q, want none after %q", open.Load(), err, want)
		}
	}
}

func addIDs(sum, d datum) datum { return datum{Key: d.Key, ID: sum.ID + d.ID} }

// bareIDs leaves records as addIDs would, so that a key's first looks like any sum.
func bareIDs(in runtime.Stream[datum]) operators.Keyed[int, datum] {
	return byKey(operators.Map(in, "bare", func(d datum) (datum, error) { return addIDs(datum{}, d), nil }))
}

func TestReduceMatchesItsModel(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		tr.play(func(job *runtime.Job) { observe(tr, "out", operators.Reduce(bareIDs(tr.read(job, 0)), "sum", addIDs)) })
		var model []string
		sums := map[int]int{}
		for _, a := range tr.arrivals {
			sums[a.Key] += a.ID
			model = append(model, stamped(datum{Key: a.Key, ID: sums[a.Key]}, a.At))
		}
		tr.want("out", model)
	})
}
