package operators_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// numberInOrder numbers each key's records, and the timers that they set 3 ms later.
func numberInOrder(keyed operators.Keyed[int, datum], parts ...operators.Part) runtime.Stream[string] {
	count := statebackend.Reducing("count", func(a, b int) int { return a + b })
	emit := func(c *operators.Context[int, string], what any) error {
		c.Emit(fmt.Sprint(c.Key(), count.Add(c, 1), what))
		return nil
	}
	timer := operators.EventTimer("timer", func(c *operators.Context[int, string], _ time.Time) error { return emit(c, " timer") })
	return operators.ProcessInOrder(keyed, "order", func(c *operators.Context[int, string], d datum) error {
		timer.Set(c, c.Time().Add(3*time.Millisecond))
		return emit(c, d.ID)
	}, append(parts, timer, count)...)
}

func modelInOrder(records []datum) (model []string) {
	type event struct {
		at   int64
		key  int
		what any
	}
	var events []event
	for _, d := range records {
		events = append(events, event{d.At, d.Key, d.ID})
	}
	for _, d := range records {
		if timer := (event{d.At + 3, d.Key, " timer"}); !slices.Contains(events, timer) {
			events = append(events, timer)
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	counts := map[int]int{}
	for _, e := range events {
		counts[e.key]++
		model = append(model, stamped(fmt.Sprint(e.key, counts[e.key], e.what), e.at))
	}
	return model
}

func TestProcessInOrderMatchesItsModel(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		tr.play(func(job *runtime.Job) {
			late := operators.LateOutput[datum]()
			observe(tr, "out", onTime(numberInOrder(tr.keyed(job, 0), late)))
			observe(tr, "late", late.Stream())
		})
		var records []datum
		for _, a := range tr.timely(0) {
			records = append(records, a.datum)
		}
		tr.want("out", modelInOrder(records))
		tr.wantLate("late", 0)
	})
}

func TestProcessInOrderKeepsTheOrderOfManyRecordsOfOneTime(t *testing.T) {
	b := startBench(t, func(in runtime.Stream[datum]) runtime.Stream[string] {
		return operators.FlatMap(numberInOrder(byKey(in)), "stamp", func(c *operators.Collector[string], s string) error {
			c.Emit(stamped(s, c.Time().UnixMilli()))
			return nil
		})
	})
	records := make([]datum, 1500)
	for i := range records {
		records[i] = datum{ID: i, At: int64(3 - i%2*3)}
	}
	b.in.Queue(records...)
	b.in.Advance(time.UnixMilli(6))
	if got := b.out.All(); !slices.Equal(got, modelInOrder(records)) {
		t.Errorf("%d results differ from the model", len(got))
	}
}

func TestRecordsPrecedeTheTimersOfAStepThatWasAPlainProcess(t *testing.T) {
	// A record sets a timer for 5, or if its ID is 2 deletes it.
	version := func(process func(operators.Keyed[int, datum], string, func(*textContext, datum) error, ...operators.Part) runtime.Stream[string]) func(runtime.Stream[datum]) runtime.Stream[string] {
		timer := operators.EventTimer("timer", func(c *textContext, _ time.Time) error {
			c.Emit(fmt.Sprint("timer ", c.Key()))
			return nil
		})
		return func(in runtime.Stream[datum]) runtime.Stream[string] {
			return process(byKey(in), "step", func(c *textContext, d datum) error {
				if c.Emit(fmt.Sprint("record ", d.ID)); d.ID == 2 {
					timer.Delete(c, time.UnixMilli(5))
				} else {
					timer.Set(c, time.UnixMilli(5))
				}
				return nil
			}, timer)
		}
	}
	for id, want := range map[int][]string{1: {"record 0", "record 1", "timer 0"}, 2: {"record 0", "record 2"}} {
		b := startBench(t, version(operators.Process))
		b.in.Send(datum{})
		b.upgrade(version(operators.ProcessInOrder))
		b.in.Send(datum{ID: id, At: 5})
		if b.End(); !slices.Equal(b.out.All(), want) {
			t.Errorf("got %q, want %q", b.out.All(), want)
		}
	}
}
