package proof_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

func TestSplitBetweenEnumeratorAndReaderHasOneOwner(t *testing.T) {
	inRig(t, func(r *rig) {
		in := newInput[int]()
		build := func(parallelism int) *runtime.Job {
			job, source := r.job(r.every(7*ms), runtime.Parallelism(parallelism)), in.source()
			source.Endless, source.Watch = false, 5*ms
			runtime.Write(slowed(runtime.Read(job, "numbers", source), "slow", time.Millisecond), "out", staging[int](r.store))
			return job
		}
		// Splits appear, wait, change hands and end all around the barriers, and are fetched far ahead.
		for i := range 12 {
			p := r.start(build(1 + i%3))
			for split := 4 * i; split < 4*i+4; split++ {
				in.add(fmt.Sprint(split), numbers(10*split, 10*split+10)...).end()
				pass(3 * ms)
			}
			p.crash()
		}
		p := r.start(build(2))
		pass(time.Second)
		r.must(p.stop())
		r.wantOut(480)
	})
}

func TestMutableValueIsSharedWithNoOne(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(3)
		build := func() *runtime.Job {
			job, kept := r.job(), statebackend.Value[[]int]("kept")
			lists := operators.Map(runtime.Read(job, "numbers", in.source()), "wrap", func(i int) ([]int, error) { return []int{i}, nil })
			spoil := func(v []int) (int, error) { was := v[0]; v[0] = -1; return was, nil }
			runtime.Write(operators.Map(lists, "first", spoil), "first out", staging[int](r.store))
			runtime.Write(operators.Process(operators.KeyBy(lists, func([]int) int { return 0 }), "keep", func(c *operators.Context[int, int], v []int) error {
				if before, ok := kept.Get(c); ok {
					before[0] = -1
					before, _ = kept.Get(c)
					c.Emit(before[0])
				}
				kept.Set(c, v)
				v[0] = -1
				return nil
			}, kept), "out", staging[int](r.store))
			runtime.Write(operators.Map(lists, "last", spoil), "last out", staging[int](r.store))
			return job
		}
		r.must(r.start(build()).stop())
		in.add("a", 3).end()
		r.must(r.run(build()))
		r.wantOut(3)
		wantLines(r.T, published(r.store, "first out"), numbers(0, 4))
		wantLines(r.T, published(r.store, "last out"), numbers(0, 4))
	})
}

func TestStateWrittenDuringAnUploadIsNotInTheCheckpoint(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(100)
		p := r.start(r.tally(in))
		release := r.stall(buckettest.Write, data)
		result := p.checkpointLater()
		in.add("a", numbers(100, 200)...)
		release()
		r.must(<-result)
		p.crash()
		r.wantOut(100)
		r.finish(in, 300)
	})
}

func TestKeysKeepTheirGroups(t *testing.T) {
	inRig(t, func(r *rig) {
		// Stored state is found by these, so they must never change.
		groups := map[string]int{"": 214, "weir": 57, "größe": 195}
		job, in := r.job(runtime.Parallelism(1)), newInput[string]()
		var expected []string
		for key, group := range groups {
			in.add("a", key)
			expected = append(expected, fmt.Sprint(key, " ", group))
		}
		owner := operators.PerSubtask("owner", func(_ context.Context, subtask int) (int, error) { return subtask, nil }, nil)
		keyed := operators.KeyBy(runtime.Read(job, "words", in.end().source()), func(s string) string { return s })
		runtime.Write(operators.Process(keyed, "group", func(c *operators.Context[string, string], s string) error {
			c.Emit(fmt.Sprint(s, " ", owner.Get(c)))
			return nil
		}, owner).Parallelism(256), "out", staging[string](r.store))
		r.must(r.run(job))
		wantLines(r.T, r.out(), expected)
	})
}

func TestRescaleClipsTimersToo(t *testing.T) {
	inRig(t, func(r *rig) {
		in := newInput[int]("holds time back").add("a", numbers(0, 500)...)
		for _, parallelism := range []int{2, 7, 3, 1, 4} {
			r.must(r.start(r.judge(in, seconds(), 0, runtime.Parallelism(parallelism))).stop())
		}
		r.wantOut(0)
		r.must(r.run(r.judge(in.end(), seconds(), 0, runtime.Parallelism(5))))
		r.wantOut(500)
	})
}

func TestAKeyOfNoBytesHasState(t *testing.T) {
	inRig(t, func(r *rig) {
		job := r.job()
		all := operators.KeyBy(runtime.Read(job, "numbers", upTo(4).end().source()), func(int) struct{} { return struct{}{} })
		runtime.Write(operators.Reduce(all, "sum", add), "out", staging[int](r.store))
		r.must(r.run(job))
		wantLines(r.T, r.out(), []int{0, 1, 3, 6})
	})
}

func TestReplayThatDiffersFromTheFirstRunIsCommittedOnce(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(3)
		var effects atomic.Int64
		build := func(run string) *runtime.Job {
			job := r.job()
			runtime.Write(operators.Map(runtime.Read(job, "numbers", in.source()), "stamp", func(i int) (string, error) {
				effects.Add(1)
				return fmt.Sprint(run, i), nil
			}), "out", staging[string](r.store))
			return job
		}
		p := r.start(build("first"))
		r.must(p.checkpoint())
		in.add("a", 3, 4)
		r.stall(buckettest.Write, logs)
		p.checkpointLater()
		p.crash()
		in.end()
		r.must(r.run(build("second")))
		wantLines(r.T, r.out(), []string{"first0", "first1", "first2", "second3", "second4"})
		want(r.T, "side effects, which are at least once,", effects.Load(), 7)
	})
}

// onMessage is a log handler that calls a function at one message.
type onMessage struct {
	slog.Handler
	message string
	do      func()
}

func (h onMessage) Enabled(context.Context, slog.Level) bool { return true }
func (h onMessage) WithAttrs([]slog.Attr) slog.Handler       { return h }

func (h onMessage) Handle(_ context.Context, r slog.Record) error {
	if r.Message == h.message {
		h.do()
	}
	return nil
}

func TestAStopAtTheMomentOfStartingLosesNoVolatileRecord(t *testing.T) {
	inRig(t, func(r *rig) {
		ctx, stop := context.WithCancel(r.Context())
		values := make(chan int)
		job := r.job(runtime.Logger(slog.New(onMessage{slog.DiscardHandler, "job is running", sync.OnceFunc(func() {
			values <- 0
			stop()
			time.Sleep(time.Second)
		})})))
		runtime.Write(runtime.Read(job, "numbers", memory.Channel(values)), "out", staging[int](r.store))
		r.must(job.Run(ctx))
		r.wantOut(1)
	})
}
