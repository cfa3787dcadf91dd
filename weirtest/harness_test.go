package weirtest_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
	"github.com/weir-stream/weir/weirtest"
)

var (
	total     = statebackend.Value[int]("total")
	errBroken = errors.New("broken")
)

// A sums is a job that adds up odd and even numbers apart.
type sums struct {
	*weirtest.Harness
	in     *weirtest.Input[int]
	out    *weirtest.Output[int]
	calls  atomic.Int64
	breaks atomic.Int64 // so many calls fail
}

func startSums(t testing.TB, options ...runtime.Option) *sums {
	h := weirtest.New(t, options...)
	s := &sums{Harness: h, in: weirtest.NewInput[int](h), out: weirtest.NewOutput[int](h)}
	h.Start(func(job *runtime.Job) {
		keyed := operators.KeyBy(runtime.Read(job, "in", s.in.Source()), func(n int) int { return n % 2 })
		runtime.Write(operators.Process(keyed, "sum", s.add, total), "out", s.out.Sink())
	})
	return s
}

func (s *sums) add(c *operators.Context[int, int], n int) error {
	if s.calls.Add(1); s.breaks.Add(-1) >= 0 {
		return errBroken
	}
	sum, _ := total.Get(c)
	total.Set(c, sum+n)
	c.Emit(sum + n)
	return nil
}

func equal(t *testing.T, what string, got []int, want ...int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestACrashLosesWhatFollowedTheCheckpoint(t *testing.T) {
	s := startSums(t)
	s.in.Send(1, 2)
	s.Checkpoint()
	s.in.Send(3, 4)
	s.out.Want(1, 2, 4, 6)
	equal(t, "committed output", s.out.Committed(), 1, 2)

	s.Crash()
	s.in.Send(5)
	equal(t, "committed output", s.out.Committed(), 1, 2)
	s.Restore(runtime.Parallelism(3))
	if calls := s.calls.Load(); calls != 7 {
		t.Errorf("%d records were processed, want 5 and 2 of them again", calls)
	}
	s.out.Want(9)
	equal(t, "output", s.out.All(), 1, 2, 4, 6, 9)
	s.End()
	equal(t, "committed output", s.out.Committed(), 1, 2, 4, 6, 9)
}

func TestRescalingKeepsStateAndRepeatsNothing(t *testing.T) {
	s := startSums(t)
	for parallelism := 2; parallelism <= 4; parallelism++ {
		s.in.Send(1, 2)
		s.Rescale(parallelism)
		if got := s.Job().Status().Steps[1].Parallelism; got != parallelism {
			t.Errorf("parallelism is %d, want %d", got, parallelism)
		}
	}
	equal(t, "committed output", s.out.Committed(), 1, 2, 2, 4, 3, 6)
	if sum, ok := weirtest.Value(s.Harness, "sum", 0, total); sum != 6 || !ok || s.calls.Load() != 6 {
		t.Errorf("the sum is %d, %v after %d calls, want 6 after 6", sum, ok, s.calls.Load())
	}
	if _, ok := weirtest.Value(s.Harness, "sum", 7, total); ok {
		t.Error("a key that never came has state")
	}
}

func TestAFailureCanBeExpectedAndRestoredFrom(t *testing.T) {
	s := startSums(t)
	s.breaks.Store(1)
	if err := s.Failure(func() { s.in.Send(1, 3) }); !errors.Is(err, errBroken) {
		t.Fatalf("the failure is %v", err)
	}
	s.Restore()
	s.out.Want(1)
}

func TestAJobMayRestartByItself(t *testing.T) {
	s := startSums(t, runtime.Restarts(runtime.FixedDelay(2, 0)))
	s.in.Send(1)
	s.breaks.Store(2)
	s.in.Send(3)
	s.out.Want(1, 4)
	if spans := s.Spans("JobInitialization"); len(spans) != 3 {
		t.Errorf("%d starts have spans, want 3", len(spans))
	}
}

func TestSpansAreThoseOfTheTestsCheckpoints(t *testing.T) {
	s := startSums(t)
	s.in.Send(1, 2, 3)
	s.Checkpoint()
	checkpoints := s.Spans("Checkpoint")
	if len(checkpoints) != 1 {
		t.Fatalf("%d checkpoints have spans, want 1", len(checkpoints))
	}
	s.Crash()
	s.Restore()
	taken, _ := checkpoints[0].Int("checkpointId")
	if restored, _ := s.Spans("JobInitialization")[1].Int("checkpointId"); restored != taken || taken == 0 {
		t.Errorf("checkpoint %d was taken and %d restored", taken, restored)
	}
}

func second(n int) time.Time { return time.Unix(int64(n), 0) }

// startEchoes runs a job that emits each number when event time reaches that second.
func startEchoes(t *testing.T, timing runtime.Timing[int]) (h *weirtest.Harness, a, b *weirtest.Input[int], out *weirtest.Output[int]) {
	h = weirtest.New(t, runtime.Parallelism(2))
	a, b, out = weirtest.NewInput[int](h), weirtest.NewInput[int](h), weirtest.NewOutput[int](h)
	echo := operators.EventTimer("echo", func(c *operators.Context[int, int], _ time.Time) error {
		c.Emit(c.Key())
		return nil
	})
	h.Start(func(job *runtime.Job) {
		both := runtime.Read(job, "a", a.Source(), timing).Union(runtime.Read(job, "b", b.Source(), timing))
		runtime.Write(operators.Process(operators.KeyBy(both, func(n int) int { return n }), "echo", func(c *operators.Context[int, int], _ int) error {
			echo.Set(c, c.Time())
			return nil
		}, echo), "out", out.Sink())
	})
	return h, a, b, out
}

func TestEachInputHasItsOwnWatermarkAndEnd(t *testing.T) {
	h, a, b, out := startEchoes(t, runtime.EventTime(second, time.Hour))
	a.Send(30, 10, 20)
	a.Advance(second(20))
	out.Want()
	b.Advance(second(10))
	out.Want(10)
	b.End()
	out.Want(20)
	h.Rescale(3)
	h.Crash()
	h.Restore()
	out.Want()
	a.End()
	equal(t, "committed output", out.Committed(), 10, 20, 30)
}

func TestTheClockMakesAnInputIdle(t *testing.T) {
	h, a, _, out := startEchoes(t, runtime.EventTime(second, time.Hour).IdleAfter(time.Minute))
	h.AdvanceClock(time.Minute - time.Millisecond)
	a.Send(10)
	a.Advance(second(10))
	out.Want()
	h.AdvanceClock(time.Millisecond)
	out.Want(10)
}

func TestAReplayKeepsTheOrderBetweenInputs(t *testing.T) {
	h := weirtest.New(t)
	a, b, out := weirtest.NewInput[int](h), weirtest.NewInput[int](h), weirtest.NewOutput[int](h)
	h.Start(func(job *runtime.Job) {
		runtime.Write(runtime.Read(job, "a", a.Source()).Union(runtime.Read(job, "b", b.Source())), "out", out.Sink())
	})
	for n := 0; n < 6; n += 2 {
		b.Send(n)
		a.Send(n + 1)
	}
	h.Crash()
	h.Restore()
	equal(t, "output", out.All(), 0, 1, 2, 3, 4, 5)
}

func TestMistakesFailTheTest(t *testing.T) {
	for want, test := range map[string]func(*sums){
		"unexpected: 1\n  missing:    2": func(s *sums) { s.in.Send(1); s.out.Want(2) },
		"missing:    1":                  func(s *sums) { s.in.Send(1); s.out.Want(1, 1) },
		`step "sum", key 1: broken`:      func(s *sums) { s.breaks.Store(1); s.in.Send(1) },
		"did not fail":                   func(s *sums) { _ = s.Failure(func() { s.in.Send(1) }) },
		"it has ended":                   func(s *sums) { s.End(); s.in.Send(1) },
		"is not running":                 func(s *sums) { s.Crash(); s.Checkpoint() },
		"it is running":                  func(s *sums) { s.Restore() },
		"read twice":                     func(s *sums) { s.in.Source() },
		"cannot go back":                 func(s *sums) { s.AdvanceClock(-1) },
		`no step "sun"`:                  func(s *sums) { weirtest.Value(s.Harness, "sun", 1, total) },
	} {
		if got := failuresOf(func(t testing.TB) { test(startSums(t)) }); !strings.Contains(got, want) {
			t.Errorf("the test reported %q, want %q", got, want)
		}
	}
}

// Such an input waits for the other to fall silent, which takes a clock that moves.
func TestAnInputMayBeQueuedFarAheadOfAnother(t *testing.T) {
	h := weirtest.New(t)
	a, b, out := weirtest.NewInput[int](h), weirtest.NewInput[int](h), weirtest.NewOutput[int](h)
	h.Start(func(job *runtime.Job) {
		timing := runtime.EventTime(second, 0)
		runtime.Write(runtime.Read(job, "a", a.Source(), timing).Union(runtime.Read(job, "b", b.Source(), timing)), "out", out.Sink())
	})
	b.Send(0, 1)
	seconds := make([]int, 20_000)
	for i := range seconds {
		seconds[i] = i
	}
	a.Queue(seconds...)
	h.Checkpoint()
	if h.Settle(); len(out.All()) != len(seconds)+2 {
		t.Errorf("%d records came out, want %d", len(out.All()), len(seconds)+2)
	}
}
