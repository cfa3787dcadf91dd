package proof_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/runtime"
)

func TestRestartStrategies(t *testing.T) {
	type strategy struct {
		option runtime.Option
		err    error
		lasts  time.Duration   // each attempt, before it fails
		pauses []time.Duration // between attempts
	}
	cases(t, map[string]strategy{
		"the default":        {quiet, errInjected, 0, []time.Duration{100 * ms, 200 * ms, 400 * ms}},
		"none":               {runtime.NoRestarts(), errInjected, 0, nil},
		"none for an outage": {runtime.NoRestarts(), runtime.Transient(errInjected), 0, nil},
		"a permanent error":  {runtime.Restarts(runtime.FixedDelay(9, 0)), runtime.Permanent(errInjected), 0, nil},
		"fixed delay":        {runtime.Restarts(runtime.FixedDelay(2, time.Second)), errInjected, time.Minute, []time.Duration{time.Second, time.Second}},
		"failure rate":       {runtime.Restarts(runtime.FailureRate(2, time.Minute, ms)), errInjected, 29 * time.Second, []time.Duration{ms, ms}},
		"exponential delay":  {runtime.Restarts(runtime.ExponentialDelay(4, time.Hour, ms, 5*ms)), errInjected, 0, []time.Duration{ms, 2 * ms, 4 * ms, 5 * ms}},
		"an outage":          {runtime.OutageLimit(100 * ms), runtime.Transient(errInjected), 0, []time.Duration{10 * ms, 20 * ms, 40 * ms, 80 * ms}},
		"a strategy's panic": {runtime.Restarts(func([]time.Time) (time.Duration, bool) { panic("oops") }), errInjected, 0, nil},
	}, func(r *rig, c strategy) {
		var pauses []time.Duration
		var failed time.Time
		p := r.start(r.tallyWith(upTo(1), func(int) error {
			if !failed.IsZero() {
				pauses = append(pauses, time.Since(failed))
			}
			time.Sleep(c.lasts)
			failed = time.Now()
			return c.err
		}, staging[int](r.store), c.option))
		wantError(r.T, p.wait(), errInjected)
		if !slices.Equal(pauses, c.pauses) || p.Status().Restarts != len(pauses) {
			r.Errorf("%d restarts after pauses of %v, want %v", p.Status().Restarts, pauses, c.pauses)
		}
	})
}

func TestFailuresBelowTheRateNeverEndTheJob(t *testing.T) {
	inRig(t, func(r *rig) {
		failures := 0
		r.must(r.run(r.tallyWith(upTo(1).end(), func(int) error {
			if failures++; failures > 10 {
				return nil
			}
			time.Sleep(31 * time.Second)
			return errInjected
		}, staging[int](r.store), runtime.Restarts(runtime.FailureRate(2, time.Minute, 0)))))
		r.wantOut(1)
	})
}

// An outage makes requests for keys with a prefix fail, or stall.
type outage struct {
	prefix string
	stalls bool
}

var outages = map[string]outage{
	"all fails": {"", false}, "uploads fail": {data, false}, "the log fails": {logs, false}, "the output fails": {"out/", false},
	"all stalls": {"", true}, "uploads stall": {data, true}, "the log stalls": {logs, true}, "the output stalls": {"out/", true},
}

func (r *rig) suffer(o outage) (end func()) {
	ended := make(chan struct{})
	r.store.Intercept(func(ctx context.Context, op buckettest.Op) buckettest.Fault {
		if !strings.HasPrefix(op.Key, o.prefix) {
			return buckettest.None
		} else if o.stalls {
			select {
			case <-ctx.Done():
			case <-ended:
			}
		}
		return buckettest.FailBefore
	})
	return func() { r.heal(); close(ended) }
}

func TestAnOutageWithinTheLimitIsRiddenOut(t *testing.T) {
	cases(t, outages, func(r *rig, o outage) {
		in := upTo(100)
		p := r.start(r.tally(in, r.every(5*time.Second), runtime.CheckpointTimeout(10*time.Second), runtime.OutageLimit(time.Minute)))
		end := r.suffer(o)
		pass(40 * time.Second)
		end()
		in.add("a", numbers(100, 200)...).end()
		r.must(p.wait())
		r.wantOut(200)
	})
}

func TestAnOutageBeyondTheLimitEndsRun(t *testing.T) {
	cases(t, outages, func(r *rig, o outage) {
		const interval, limit = 5 * time.Second, time.Minute
		in := upTo(100)
		// By default too, the timeout is as long as the limit.
		p := r.start(r.tally(in, r.every(interval), runtime.CheckpointTimeout(limit), runtime.OutageLimit(limit)))
		r.suffer(o)
		start := time.Now().Add(interval)
		wantError(r.T, p.wait(), nil)
		if took := time.Since(start); took < limit-5*time.Second || took > limit+15*time.Second {
			r.Errorf("Run gave up after %v, want about %v: %v", took, limit, p.err)
		}
		r.heal()
		r.finish(in, 200)
	})
}

func TestASourceThatStaysDownEndsRunThoughCheckpointsComplete(t *testing.T) {
	inRig(t, func(r *rig) {
		job, source := r.job(r.every(10*time.Second)), upTo(0).source()
		source.Read = func(context.Context, runtime.Split[int], *runtime.Feed[int, int]) error {
			time.Sleep(15 * time.Second)
			return runtime.Transient(errInjected)
		}
		runtime.Read(job, "numbers", source)
		wantError(r.T, r.run(job), errInjected, `"numbers"`)
	})
}

func TestAStalledDownloadIsTriedAgain(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(100)
		r.must(r.start(r.tally(in)).stop())
		r.stall(buckettest.Read, data)
		p := r.start(r.tally(in.end()))
		r.heal()
		r.must(p.wait())
	})
}

func TestCheckpointTimeoutAndMinimumPause(t *testing.T) {
	inRig(t, func(r *rig) {
		start := time.Now()
		p := r.start(r.tally(upTo(100), r.every(time.Second), runtime.CheckpointTimeout(3*time.Second), runtime.MinPause(2*time.Second)))
		r.stall(buckettest.Write, data)
		pass(5 * time.Second)
		r.heal()
		pass(4 * time.Second)
		var got []time.Duration
		for _, c := range p.Stats().History() {
			got = append(got, c.Start.Sub(start)/time.Second, c.End.Sub(start)/time.Second)
		}
		if !slices.Equal(got, []time.Duration{1, 4, 6, 6, 8, 8}) {
			r.Errorf("checkpoints start and end at seconds %d", got)
		}
		want(r.T, "the counts", p.Stats().Counts(), checkpoint.Counts{Completed: 2, Failed: 1})
	})
}

func TestToleranceOfFailedCheckpoints(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(0)
		p := r.start(r.tally(in, runtime.TolerateFailedCheckpoints(2), runtime.NoRestarts()))
		for i, fails := range []bool{true, true, false, true, true, true} {
			if r.heal(); fails {
				r.fail(buckettest.Write, data, buckettest.FailBefore)
			}
			want(r.T, "phase", p.Status().Phase, runtime.Running)
			in.add("a", numbers(100*i, 100*i+100)...)
			want(r.T, "a checkpoint's failing", p.checkpoint() != nil, fails)
		}
		wantError(r.T, p.wait(), buckettest.ErrInjected, "checkpoint 6 failed")
	})
}

func TestAStopThatCannotCheckpointGivesUpInTime(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(100)
		p := r.start(r.tally(in))
		r.stall(buckettest.Write, data)
		start := time.Now()
		wantError(r.T, p.stop(), nil, "did not complete within 20s", "runtime.StopTimeout")
		want(r.T, "the time to stop", time.Since(start), 20*time.Second)
		r.heal()
		r.finish(in, 200)
	})
}

func TestStatusFollowsTheJob(t *testing.T) {
	inRig(t, func(r *rig) {
		in, failed := upTo(100), false
		job := r.tallyWith(in, func(i int) error {
			if i == 100 && !failed {
				failed = true
				return errInjected
			}
			return nil
		}, staging[int](r.store))
		phase := func(expected runtime.Phase) runtime.Status {
			r.Helper()
			pass(0)
			want(r.T, "phase", job.Status().Phase, expected)
			return job.Status()
		}
		phase(runtime.Created)
		release := r.stall(buckettest.List, logs)
		p := r.start(job)
		phase(runtime.Starting)
		wantError(r.T, job.Run(r.Context()), nil, "already running")
		release()
		if s := phase(runtime.Running); s.LastCheckpointAge != 0 || s.LastError != nil || s.Steps[1].In != 100 {
			r.Errorf("status is %+v", s)
		}
		r.must(p.checkpoint())
		pass(time.Minute)
		if s := job.Status(); s.LastCheckpointID != 1 || s.LastCheckpointAge != time.Minute {
			r.Errorf("status is %+v, want checkpoint 1 a minute old", s)
		}

		in.add("a", 100)
		phase(runtime.Restarting)
		pass(time.Second)
		if s := phase(runtime.Running); s.Restarts != 1 || !errors.Is(s.LastError, errInjected) {
			r.Errorf("status is %+v, want one restart and its cause", s)
		}
		release = r.stall(buckettest.Write, logs)
		p.cancel()
		phase(runtime.Stopping)
		release()
		phase(runtime.Stopped)

		r.fail(buckettest.List, logs, buckettest.FailBefore)
		err := r.run(job)
		want(r.T, "the last error", phase(runtime.Failed).LastError, err)
		r.heal()
		in.end()
		r.must(r.run(job))
		phase(runtime.Finished)
	})
}
