package proof_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

func endless(yield func(int) bool) {
	for i := 0; yield(i); i++ {
	}
}

func TestOneJobPanicsAndTheOtherIsCancelled(t *testing.T) {
	defer goleak.VerifyNone(t)
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	var processed atomic.Int64
	var out []int
	build := func(name string, each func(int) error, out *[]int) *runtime.Job {
		job := runtime.NewJob(name, quiet, runtime.Parallelism(2), runtime.Memory(4<<20), runtime.Checkpoints(t.TempDir(), 5*ms), runtime.Restarts(runtime.FixedDelay(2, 0)))
		runtime.Write(tallied(runtime.Read(job, "numbers", memory.Seq(endless)), each), "out", memory.ToSlice(out))
		return job
	}
	healthy := build("healthy", func(int) error { processed.Add(1); return nil }, &out)
	faulty := build("faulty", func(i int) error {
		if i == 1000 {
			panic("oops")
		}
		return nil
	}, new([]int))

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- healthy.Run(ctx) }()
	wantError(t, faulty.Run(t.Context()), nil, `job "faulty"`, "panic: oops")
	if err := healthy.Checkpoint(ctx); err != nil {
		t.Error(err)
	}
	cancel()
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
	wantLines(t, lines(out), numbers(0, int(processed.Load())))
	if left, _ := filepath.Glob(filepath.Join(scratch, "weir-*")); len(left) > 0 {
		t.Errorf("%q is left behind", left)
	}
}

func TestAFailureInUserCodeNamesItsStepAndWhere(t *testing.T) {
	failures := map[string]func() error{
		"error": func() error { return errInjected }, "panic": func() error { panic(errInjected) }, "goexit": func() error { goruntime.Goexit(); return nil },
	}
	type place struct {
		add  func(s runtime.Stream[int], at func(int) error)
		want runtime.StepError
	}
	check := func(at func(int) error, i int) {
		if err := at(i); err != nil {
			panic(err)
		}
	}
	places := map[string]place{
		"a chained step": {func(s runtime.Stream[int], at func(int) error) {
			relay(operators.Map(relay(s, "before"), "culprit", func(i int) (int, error) { return i, at(i) }), "after")
		}, runtime.StepError{Step: "culprit", Position: `position 8 of split "a"`}},
		"a step that has just emitted": {func(s runtime.Stream[int], at func(int) error) {
			relay(operators.FlatMap(s, "culprit", func(c *operators.Collector[int], i int) error { c.Emit(i); return at(i) }), "after")
		}, runtime.StepError{Step: "culprit", Position: `position 8 of split "a"`}},
		"a key function": {func(s runtime.Stream[int], at func(int) error) {
			operators.Reduce(operators.KeyBy(s, func(i int) int { check(at, i); return i }), "culprit", func(a, _ int) int { return a })
		}, runtime.StepError{Step: "culprit", Position: `position 8 of split "a"`}},
		"a keyed step": {func(s runtime.Stream[int], at func(int) error) { tallied(s, at) }, runtime.StepError{Step: "tally", Key: "7"}},
		"a timer": {func(s runtime.Stream[int], at func(int) error) {
			timer := operators.ProcessingTimer("now", func(c *operators.Context[int, int], _ time.Time) error { return at(c.Key()) })
			operators.Process(byValue(s), "culprit", func(c *operators.Context[int, int], _ int) error { timer.Set(c, c.Now()); return nil }, timer)
		}, runtime.StepError{Step: "culprit", Key: "7"}},
		"a sink after a keyed step": {func(s runtime.Stream[int], at func(int) error) {
			runtime.Write(tallied(s, nil), "culprit", memory.ToFunc(func(_ context.Context, i int) error { return at(i) }))
		}, runtime.StepError{Step: "culprit", Key: "7"}},
		"a source": {func(s runtime.Stream[int], at func(int) error) {
			n := 0
			runtime.Read(s.Job(), "culprit", memory.Func(func(context.Context) (int, error) { n++; return n, at(n) }))
		}, runtime.StepError{Step: "culprit", Position: "record 6"}},
	}
	for kind, fail := range failures {
		t.Run(kind, func(t *testing.T) {
			cases(t, places, func(r *rig, c place) {
				job := r.job(runtime.NoRestarts())
				c.add(runtime.Read(job, "numbers", upTo(10).end().source()), func(i int) error {
					if i == 7 {
						return fail()
					}
					return nil
				})
				err := r.run(job)
				if kind == "goexit" && c.want.Position == "record 6" {
					c.want.Position = "" // Read's goroutine is gone before the task hears of it
				}
				got, ok := errors.AsType[*runtime.StepError](err)
				if !ok || got.Step != c.want.Step || got.Key != c.want.Key || got.Position != c.want.Position || errors.Is(err, errInjected) == (kind == "goexit") {
					r.Errorf("error is %v, want %+v", err, c.want)
				}
			})
		})
	}
}

func TestUserCodePanicsHalfwayThroughAnUpdate(t *testing.T) {
	inRig(t, func(r *rig) {
		var opened, closed atomic.Int64
		var panicked atomic.Bool
		client := operators.PerSubtask("client", func(context.Context, int) (int64, error) { return opened.Add(1), nil }, func(int64) error { closed.Add(1); return nil })
		debit, credit := statebackend.Reducing("debit", add), statebackend.Reducing("credit", add)
		in, job := upTo(5), r.job()
		runtime.Write(operators.Process(operators.KeyBy(runtime.Read(job, "numbers", in.source()), func(int) int { return 0 }), "books", func(c *operators.Context[int, int], i int) error {
			sum := debit.Add(c, 1)
			if i == 7 && !panicked.Swap(true) {
				panic("oops")
			}
			c.Emit(sum + credit.Add(c, -1) + i)
			return nil
		}, debit, credit, client), "out", staging[int](r.store))
		p := r.start(job)
		r.must(p.checkpoint())
		in.add("a", numbers(5, 10)...).end()
		r.must(p.wait())
		r.wantOut(10)
		want(r.T, "clients opened and closed", [2]int64{opened.Load(), closed.Load()}, [2]int64{4, 4})
	})
}

func TestUserCodeThatSwallowsAFailureStillFails(t *testing.T) {
	inRig(t, func(r *rig) {
		job := r.job(runtime.NoRestarts())
		careless := operators.FlatMap(runtime.Read(job, "numbers", upTo(3).end().source()), "careless", func(c *operators.Collector[int], i int) error {
			defer func() { _ = recover() }()
			c.Emit(i)
			return nil
		})
		operators.Map(careless, "culprit", func(i int) (int, error) { return i, errInjected })
		wantError(r.T, r.run(job), errInjected, `"culprit"`)
	})
}

func TestUserCodeIgnoresCancellation(t *testing.T) {
	inRig(t, func(r *rig) {
		in, unstick := upTo(100), make(chan struct{})
		p := r.start(r.tallyWith(in, func(i int) error {
			if i == 100 {
				<-unstick
			}
			return nil
		}, staging[int](r.store)))
		r.must(p.checkpoint())
		in.add("a", numbers(100, 200)...)
		wantError(r.T, p.stop(), nil, "tally", "left running")
		want(r.T, "restarts beside it", p.Status().Restarts, 0)

		successor := r.start(r.tally(in))
		close(unstick)
		in.end()
		r.must(successor.wait())
		r.wantOut(200)
	})
}

func TestScratchOfAKilledRunIsRemoved(t *testing.T) {
	const child = "WEIR_PROOF_CHILD"
	run := func(each func(int) error) error {
		job := runtime.NewJob("scratch", quiet, runtime.Memory(1<<20))
		tallied(runtime.Read(job, "numbers", memory.Slice(numbers(0, 10))), each)
		return job.Run(t.Context())
	}
	if os.Getenv(child) != "" {
		t.Fatal(run(func(int) error { os.Exit(3); return nil }))
	}
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1")
	if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 3 {
		t.Fatalf("the child did not die as planned: %s", out)
	}
	before, _ := os.ReadDir(scratch)
	if err := run(nil); err != nil {
		t.Fatal(err)
	}
	after, _ := os.ReadDir(scratch)
	want(t, "folders before and after the next run", [2]int{len(before), len(after)}, [2]int{1, 0})
}

func TestTheRecordPathAllocatesNothingForEachRecord(t *testing.T) {
	allocations := func(records int) float64 {
		values := numbers(0, records)
		return testing.AllocsPerRun(1, func() {
			job := runtime.NewJob("steady", quiet, runtime.Parallelism(2))
			keyed := operators.KeyBy(relay(runtime.Read(job, "numbers", memory.Slice(values), seconds()).Rebalance(), "relay"), func(i int) int { return i % 1000 })
			runtime.Write(operators.Reduce(keyed, "sum", add), "out", memory.ToFunc(func(context.Context, int) error { return nil }))
			if err := job.Run(t.Context()); err != nil {
				t.Fatal(err)
			}
		})
	}
	// A queue makes new batches whenever it gets longer than it was, which depends on the scheduler.
	if short, long := allocations(100_000), allocations(1_100_000); long > short+10_000 {
		t.Errorf("a million more records took %.0f more allocations", long-short)
	}
}
