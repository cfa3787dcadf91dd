package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newJob(options ...runtime.Option) *runtime.Job {
	job := runtime.NewJob("test", runtime.Logger(slog.New(slog.DiscardHandler)), runtime.Parallelism(2),
		runtime.Restarts(runtime.FixedDelay(100, 0)))
	job.Configure(options...)
	return job
}

func upTo(n int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = i
	}
	return values
}

var errInjected = errors.New("injected")

const countedKeys = 101

// count adds steps that emit each of 0 to n-1 once, but only if state is right.
func count(job *runtime.Job, n int, each func(int) error, out *[]int) {
	seen := statebackend.Value[int]("seen")
	keyed := operators.KeyBy(runtime.Read(job, "numbers", memory.Slice(upTo(n))), func(i int) int { return i % countedKeys })
	runtime.Write(operators.Process(keyed, "count", func(c *operators.Context[int, int], i int) error {
		before, _ := seen.Get(c)
		seen.Set(c, before+1)
		c.Emit(before*countedKeys + c.Key())
		return each(i)
	}, seen), "out", memory.ToSlice(out))
}

func wantUpTo(t *testing.T, got []int, n int) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), upTo(n)) {
		t.Fatalf("got %d records, want each of 0 to %d once", len(got), n-1)
	}
}

func TestAJobWithoutCheckpointsRunsToTheEnd(t *testing.T) {
	var out []int
	job := newJob()
	count(job, 50_000, func(int) error { return nil }, &out)
	if err := job.Run(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantUpTo(t, out, 50_000)
	if s := job.Status(); s.Phase != runtime.Finished || s.Steps[0].Out != 50_000 || s.Steps[1].In != 50_000 || s.Steps[2].In != 50_000 {
		t.Errorf("status is %+v", s)
	}
}

func TestOutputIsExactThroughFailuresStopsAndRescales(t *testing.T) {
	for _, mode := range []runtime.Mode{runtime.Auto, runtime.Aligned, runtime.Unaligned} {
		t.Run(mode.String(), func(t *testing.T) {
			const n = 20_000
			var out []int
			var calls atomic.Int64
			location := t.TempDir()
			for run := 0; ; run++ {
				ctx, stop := context.WithCancel(t.Context())
				job := newJob(runtime.Checkpoints(location, time.Millisecond), runtime.CheckpointMode(mode), runtime.Parallelism(1+run*2%5))
				count(job, n, func(i int) error {
					switch call := calls.Add(1); {
					case call%5000 == 0:
						stop()
					case call%3001 == 0:
						return errInjected
					case call%50 == 0:
						time.Sleep(100 * time.Microsecond)
					}
					return nil
				}, &out)
				if err := job.Run(ctx); err != nil && (ctx.Err() == nil || !errors.Is(err, errInjected)) {
					t.Fatal(err)
				}
				if stop(); job.Status().Phase == runtime.Finished {
					break
				}
			}
			wantUpTo(t, out, n)
		})
	}
}

func Example() {
	job := runtime.NewJob("lengths", runtime.Parallelism(1), runtime.Logger(slog.New(slog.DiscardHandler)))
	words := runtime.Read(job, "words", memory.Slice([]string{"over", "the", "weir"}))
	lengths := operators.Map(words, "length", func(w string) (int, error) { return len(w), nil })
	var out []int
	runtime.Write(lengths, "out", memory.ToSlice(&out))
	fmt.Println(job.Run(context.Background()), out)
	// Output: <nil> [4 3 4]
}
