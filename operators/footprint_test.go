package operators_test

import (
	"context"
	"fmt"
	"math"
	goruntime "runtime"
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// counted turns any stream into a one for each record.
func counted[T any](stream runtime.Stream[T]) runtime.Stream[int] {
	return operators.Map(stream, "one", func(T) (int, error) { return 1, nil })
}

type pipeline = func(runtime.Stream[datum]) runtime.Stream[int]

// forgetful are the operators that promise to forget a record once its time, or a second, has passed.
var forgetful = map[string]pipeline{
	"IntervalJoin": joinOddToEven(time.Second, func(datum, datum) (int, error) { return 1, nil }),
	"ProcessInOrder": func(in runtime.Stream[datum]) runtime.Stream[int] {
		return operators.ProcessInOrder(byKey(in), "order", func(c *operators.Context[int, int], _ datum) error {
			c.Emit(1)
			return nil
		})
	},
	"Deduplicate": func(in runtime.Stream[datum]) runtime.Stream[int] {
		return counted(operators.Deduplicate(byKey(in), "once", time.Second))
	},
	"DeduplicateByEventTime": func(in runtime.Stream[datum]) runtime.Stream[int] {
		return counted(operators.DeduplicateByEventTime(byKey(in), "once", time.Second))
	},
	"TopNPer": func(in runtime.Stream[datum]) runtime.Stream[int] {
		return counted(operators.TopNPer(byKey(in), "top", time.Second, 1, func(a, b datum) int { return a.ID - b.ID }))
	},
	"EventTTL": func(in runtime.Stream[datum]) runtime.Stream[int] {
		return counted(remember(byKey(in), statebackend.EventTime, time.Second))
	},
	"TTL": func(in runtime.Stream[datum]) runtime.Stream[int] {
		return counted(remember(byKey(in), statebackend.ProcessingTime, time.Second))
	},
}

// pairsOf returns records of which each odd one shares its key and time with the next.
func pairsOf(n int) []datum {
	records := make([]datum, n)
	for i := range records {
		records[i] = datum{Key: i / 2, ID: i + 1, At: int64(i / 20)}
	}
	return records
}

func (b bench[O]) fullSize() int64 {
	b.Checkpoint()
	spans := b.Spans("Checkpoint")
	size, _ := spans[len(spans)-1].Int("fullSize")
	return size
}

func (b bench[O]) passTime() {
	b.in.Advance(time.UnixMilli(0).Add(time.Hour))
	b.AdvanceClock(time.Hour)
}

func TestNoStateIsLeftBehind(t *testing.T) {
	for name, build := range forgetful {
		t.Run(name, func(t *testing.T) {
			b := startBench(t, build)
			// One key has more records of one time than a timer handles.
			b.in.Queue(pairsOf(400)...)
			for id := range 600 {
				b.in.Queue(datum{Key: -1, ID: 2*id + 1})
			}
			b.Settle()
			b.passTime()
			b.Checkpoint() // publishes the output, which counts in the size
			left := b.fullSize()
			// What is left is the source's position.
			if left > 64 {
				t.Errorf("the checkpoint still has %d bytes", left)
			}
		})
	}
}

func TestStateOutgrowsMemoryAndShrinksWhenItExpires(t *testing.T) {
	const n = 10_000
	for name, build := range forgetful {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := startBench(t, build, runtime.Memory(1<<20))
			b.in.Queue(pairsOf(n)...)
			b.Settle()
			b.Rescale(2)
			full := b.fullSize()
			b.passTime()
			want := n / 2
			if name == "ProcessInOrder" || strings.HasSuffix(name, "TTL") {
				want = n
			}
			if got := len(b.out.All()); got != want {
				t.Errorf("%d records were emitted, want %d", got, want)
			}
			// Compaction runs behind the job, so it is the checkpoints that wait for it.
			size := b.fullSize()
			for deadline := time.Now().Add(10 * time.Second); size > full/4 && time.Now().Before(deadline); {
				size = b.fullSize()
			}
			if size > full/4 {
				t.Errorf("fullSize went from %d to only %d", full, size)
			}
		})
	}
}

// mallocs returns how many allocations a job makes for each further record.
func mallocs(t testing.TB, build pipeline) float64 {
	const n = 10_000
	run := func(records []datum) float64 {
		job := newSalesJob()
		results := build(runtime.Read(job, "in", memory.Slice(records), runtime.EventTime(datum.time, 0)))
		runtime.Write(results, "out", memory.ToFunc(func(context.Context, int) error { return nil }))
		var before, after goruntime.MemStats
		goruntime.ReadMemStats(&before)
		if err := job.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		goruntime.ReadMemStats(&after)
		return float64(after.Mallocs - before.Mallocs)
	}
	return (run(pairsOf(2*n)) - run(pairsOf(n))) / n
}

func TestAllocationsPerRecord(t *testing.T) {
	table := func(in runtime.Stream[datum]) operators.Table[int, datum] {
		return operators.TableOf(operators.Filter(in, "rows", func(d datum) bool { return d.ID < 10 }), datum.key)
	}
	for name, tc := range map[string]struct {
		build pipeline
		most  float64
	}{
		"IntervalJoin":           {forgetful["IntervalJoin"], 0.1},
		"ProcessInOrder":         {forgetful["ProcessInOrder"], 0.1},
		"Deduplicate":            {forgetful["Deduplicate"], 0.1},
		"DeduplicateByEventTime": {forgetful["DeduplicateByEventTime"], 0.1},
		"TopNPer":                {forgetful["TopNPer"], 1.6},
		"Enrich": {func(in runtime.Stream[datum]) runtime.Stream[int] {
			return operators.Enrich(byKey(in), table(in), "look", func(*operators.Context[int, int], datum, datum, bool) error { return nil })
		}, 0.1},
		"Broadcast": {func(in runtime.Stream[datum]) runtime.Stream[int] {
			rules := operators.Broadcast("rules", operators.TableOf(counted(operators.Filter(in, "rows", func(d datum) bool { return d.ID < 10 })), func(n int) int { return n }))
			return operators.FlatMap(in, "look", func(c *operators.Collector[int], _ datum) error {
				for n := range rules.All(c) {
					n, _ = rules.Get(c, n)
					c.Emit(n)
				}
				return nil
			}, rules)
		}, 0.1},
		"Async": {func(in runtime.Stream[datum]) runtime.Stream[int] {
			return operators.Async(in, "call", func(context.Context, datum) (int, error) { return 1, nil }, operators.AsyncOptions{})
		}, 8}, // a context with a timeout, and a copy of the record
	} {
		if got := mallocs(t, tc.build); got > tc.most {
			t.Errorf("%s allocates %.2f times for each record, want at most %v", name, got, tc.most)
		}
	}
}

func TestMistakesAreRefusedAtTheStart(t *testing.T) {
	keep := func(a, _ datum) (datum, error) { return a, nil }
	for want, build := range map[string]func(timed, untimed runtime.Stream[datum]){
		"the lower bound first": func(in, _ runtime.Stream[datum]) {
			operators.IntervalJoin(byKey(in), byKey(in), "step", time.Second, 0, keep)
		},
		"whole milliseconds": func(in, _ runtime.Stream[datum]) {
			operators.IntervalJoin(byKey(in), byKey(in), "step", 0, 1, keep)
		},
		"pass only late outputs": func(in, _ runtime.Stream[datum]) {
			operators.IntervalJoin(byKey(in), byKey(in), "step", 0, 0, keep, statebackend.Value[int]("state"))
		},
		`"untimed" has none`: func(in, untimed runtime.Stream[datum]) {
			operators.IntervalJoin(byKey(in), byKey(untimed), "step", 0, 0, keep)
		},
		"does not say what becomes of them": func(in, _ runtime.Stream[datum]) { numberInOrder(byKey(in)) },
		"TTL is 0s":                         func(in, _ runtime.Stream[datum]) { operators.Deduplicate(byKey(in), "step", 0) },
		"keep at least one":                 func(in, _ runtime.Stream[datum]) { operators.TopN(byKey(in), "step", 0, byTag) },
		"periods last 0s":                   func(in, _ runtime.Stream[datum]) { operators.TopNPer(byKey(in), "step", 0, 1, byTag) },
		"is negative": func(in, _ runtime.Stream[datum]) {
			operators.Async(in, "step", func(context.Context, datum) (int, error) { return 0, nil }, operators.AsyncOptions{Limit: -1})
		},
		"use at most 1000000": func(in, _ runtime.Stream[datum]) {
			operators.Async(in, "step", func(context.Context, datum) (int, error) { return 0, nil }, operators.AsyncOptions{Limit: math.MaxInt})
		},
		"no function to merge": func(in, _ runtime.Stream[datum]) {
			operators.WindowAggregate(byKey(in), "step", operators.CountedSliding(2, 1), addIDs, nil)
		},
		"belongs to another step": func(in, rows runtime.Stream[datum]) {
			rules := operators.Broadcast("rules", tableOf(rows))
			for i := range 2 {
				operators.FlatMap(in, fmt.Sprint(i), func(*operators.Collector[int], datum) error { return nil }, rules)
			}
		},
	} {
		job := runtime.NewJob("mistake")
		source := memory.Slice([]datum{})
		build(runtime.Read(job, "timed", source, runtime.EventTime(datum.time, 0)), runtime.Read(job, "untimed", source))
		if err := job.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the refusal is %v, want %q", err, want)
		}
	}
}
