package operators_test

import (
	"context"
	"log/slog"
	goruntime "runtime"
	"testing"
	"time"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

type keyedTicks = operators.Keyed[int, tick]

// A windowLoad is a step and its input: 100 records a millisecond, with so many to each key.
type windowLoad struct {
	name   string
	perKey int
	build  func(keyedTicks)
}

func discardAll[T any](stream runtime.Stream[T]) {
	runtime.Write(operators.Filter(stream, "none", func(T) bool { return false }), "out", memory.ToSlice(new([]T)))
}

func countingIn(w operators.Window) func(keyedTicks) {
	return func(ticks keyedTicks) { discardAll(operators.WindowCount(ticks, "windows", w)) }
}

const loadSize = 10 * time.Second

var windowLoads = []windowLoad{
	{"no window", 16, func(ticks keyedTicks) {
		discardAll(operators.Process(ticks, "nothing", func(*operators.Context[int, int], tick) error { return nil }))
	}},
	{"tumbling", 16, countingIn(operators.Tumbling(loadSize))},
	{"sliding 5", 16, countingIn(operators.Sliding(loadSize, 2*time.Second))},
	{"sliding 10 busy", 0, countingIn(operators.Sliding(time.Second, 100*time.Millisecond))},
	{"sliding 100 busy", 0, countingIn(operators.Sliding(loadSize, 100*time.Millisecond))},
	{"sliding 1000 busy", 0, countingIn(operators.Sliding(10*loadSize, 100*time.Millisecond))},
	{"sessions", 46, countingIn(operators.Sessions(loadSize))},
	{"bounded sessions", 46, countingIn(operators.Sessions(loadSize).MaxLength(time.Minute))},
	{"days", 16, countingIn(operators.Days(time.UTC))},
	{"counted", 46, countingIn(operators.Counted(10))},
	{"whole", 4, func(ticks keyedTicks) {
		discardAll(operators.WindowProcess(ticks, "windows", operators.Tumbling(loadSize),
			func(c *operators.WindowContext[int, int], records operators.WindowRecords[tick]) error {
				sum := 0
				for t := range records.All() {
					sum += t.ID
				}
				c.Emit(sum)
				return nil
			}))
	}},
}

// run sends n records through. About a hundred keys are in use at a time, for ever if perKey is 0.
func (l windowLoad) run(tb testing.TB, n int) {
	source := memory.Slice([]tick(nil))
	source.Read = func(_ context.Context, _ runtime.Split[int], feed *runtime.Feed[tick, int]) (err error) {
		for i := 0; i < n && err == nil; i++ {
			key := int(uint32(i) * 2654435761 >> 8 % 100)
			if l.perKey != 0 {
				key += i / l.perKey
			}
			err = feed.Add(tick{key, i, int64(i / 100)}, i+1)
		}
		return err
	}
	job := runtime.NewJob("load", runtime.Parallelism(1), runtime.LateRecords(runtime.Stop()), runtime.Logger(slog.New(slog.DiscardHandler)))
	l.build(operators.KeyBy(runtime.Read(job, "ticks", source, runtime.EventTime(tick.At, time.Second)), tick.key))
	if err := job.Run(tb.Context()); err != nil {
		tb.Fatal(err)
	}
}

func BenchmarkWindows(b *testing.B) {
	for _, load := range windowLoads {
		b.Run(load.name, func(b *testing.B) { load.run(b, b.N) })
	}
}

func TestWindowsAllocateNothingForARecordOrAResult(t *testing.T) {
	for _, load := range windowLoads {
		t.Run(load.name, func(t *testing.T) {
			allocations := func(n int) int64 {
				var before, after goruntime.MemStats
				goruntime.ReadMemStats(&before)
				load.run(t, n)
				goruntime.ReadMemStats(&after)
				return int64(after.Mallocs - before.Mallocs)
			}
			// Every load has more than a thousand further results.
			if more := allocations(70_000) - allocations(10_000); more > 600 {
				t.Errorf("60,000 more records make %d more allocations", more)
			}
		})
	}
}
