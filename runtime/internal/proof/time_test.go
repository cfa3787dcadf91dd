package proof_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

// seconds takes each number for a time in seconds, with no disorder.
func seconds() runtime.Timing[int] { return runtime.EventTime(secondOf, 0) }

func secondOf(i int) time.Time { return time.Unix(int64(i), 0) }

// judged emits "late N" for a late number at once, and any other when the watermark reaches it.
func judged(s runtime.Stream[int], name string, delay time.Duration) runtime.Stream[string] {
	due := operators.EventTimer("due", func(c *operators.Context[int, string], _ time.Time) error {
		c.Emit(fmt.Sprint(c.Key()))
		return nil
	})
	return operators.Process(byValue(s), name, func(c *operators.Context[int, string], i int) error {
		if time.Sleep(delay); c.Time().After(c.Watermark()) {
			due.Set(c, c.Time())
		} else {
			c.Emit(fmt.Sprint("late ", i))
		}
		return nil
	}, due)
}

func (r *rig) judge(in *input[int], timing runtime.Timing[int], delay time.Duration, options ...runtime.Option) *runtime.Job {
	job := r.job(options...)
	runtime.Write(judged(runtime.Read(job, "numbers", in.source(), timing), "judge", delay), "out", staging[string](r.store))
	return job
}

func TestRestoredWatermarkPassesNoRecordInFlight(t *testing.T) {
	cases(t, map[string]int{"at the same parallelism": 2, "scaled in": 1, "scaled out": 5}, func(r *rig, parallelism int) {
		in := upTo(200)
		p := r.start(r.judge(in, seconds(), 30*ms, r.every(time.Second), runtime.CheckpointMode(runtime.Unaligned)))
		pass(1100 * ms)
		wantUnaligned(r, true)
		p.crash()
		r.must(r.run(r.judge(in.end(), seconds(), time.Millisecond, runtime.Parallelism(parallelism))))
		r.wantOut(200)
	})
}

func TestWatermarkDoesNotResetOnRestore(t *testing.T) {
	cases(t, map[string]string{"in the same split": "a", "in a new split": "b"}, func(r *rig, split string) {
		in := upTo(10)
		p := r.start(r.judge(in, seconds(), 0))
		r.must(p.checkpoint())
		p.crash()
		r.must(r.run(r.judge(in.add(split, 3, 10).end(), seconds(), 0, runtime.Parallelism(3))))
		wantLines(r.T, r.out(), []string{"0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "late 3"})
	})
}

func TestBackpressureDoesNotLookIdle(t *testing.T) {
	inRig(t, func(r *rig) {
		in := newInput[int]()
		for i := range 100 {
			in.add("a", 2*i).add("b", 2*i+1)
		}
		r.must(r.run(r.judge(in.end(), seconds().IdleAfter(200*ms), time.Second)))
		r.wantOut(200)
	})
}

func TestIdleSplits(t *testing.T) {
	type splits struct {
		first, second string
		parallelism   int
	}
	cases(t, map[string]splits{
		"the slower rests first, in one subtask": {"slow", "fast", 1}, "the faster rests first, in one subtask": {"fast", "slow", 1},
		"the slower rests first, in two": {"slow", "fast", 2}, "the faster rests first, in two": {"fast", "slow", 2},
	}, func(r *rig, c splits) {
		in, values := newInput[int]("slow", "fast"), map[string][]int{"slow": {0, 1}, "fast": {2, 3, 4}}
		p := r.start(r.judge(in, seconds().IdleAfter(10*time.Second), 0, runtime.Parallelism(c.parallelism)))
		in.add(c.first, values[c.first]...)
		pass(5 * time.Second)
		r.must(p.checkpoint())
		r.wantOut(0) // an unread split holds time back
		in.add(c.second, values[c.second]...)
		pass(time.Minute)
		r.must(p.checkpoint())
		r.wantOut(4)

		in.add("slow", 2)
		r.must(p.checkpoint())
		wantLines(r.T, r.out(), []string{"0", "1", "2", "3", "late 2"})
	})
}

// twoStages judges what slow timers emit.
func (r *rig) twoStages(in *input[int], disorder time.Duration) *runtime.Job {
	job, timing := r.job(), runtime.EventTime(secondOf, disorder).IdleAfter(time.Second)
	due := operators.EventTimer("due", func(c *operators.Context[int, int], _ time.Time) error {
		if time.Sleep(time.Duration(c.Key()) * ms); c.Key() == 0 {
			time.Sleep(900 * ms)
		}
		c.Emit(c.Key())
		return nil
	})
	delayed := operators.Process(byValue(runtime.Read(job, "numbers", in.source(), timing).Parallelism(1)), "delay",
		func(c *operators.Context[int, int], _ int) error { due.Set(c, c.Time()); return nil }, due)
	runtime.Write(judged(delayed, "judge", 0), "out", staging[string](r.store))
	return job
}

func TestIdlenessDoesNotOvertakeTheTimersThatItMakesDue(t *testing.T) {
	inRig(t, func(r *rig) {
		p := r.start(r.twoStages(newInput[int]().add("slow", 0, 1).add("fast", numbers(2, 60)...), 0))
		pass(time.Minute)
		r.must(p.checkpoint())
		r.wantOut(59)
	})
}

func TestWakingFromIdlenessDoesNotOvertakeAnotherSubtasksTimers(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(40)
		p := r.start(r.twoStages(in, 40*time.Second))
		pass(time.Minute)
		in.add("a", 80)
		pass(time.Minute)
		r.must(p.checkpoint())
		r.wantOut(40)
	})
}
