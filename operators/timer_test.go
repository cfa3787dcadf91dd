package operators_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/weirtest"
)

type (
	intContext = operators.Context[int, int]
	intTimer   = operators.Timer[int, int]
)

// beating gives each record's key a timer at its time, which calls again.
func beating(in runtime.Stream[datum], again func(c *intContext, beat, other *intTimer, at time.Time), parts ...operators.Part) runtime.Stream[int] {
	var beat *intTimer
	other := operators.ProcessingTimer("other", func(*intContext, time.Time) error { return nil })
	beat = operators.EventTimer("beat", func(c *intContext, at time.Time) error {
		again(c, beat, other, at)
		return nil
	})
	return operators.Process(byKey(in), "beats", func(c *intContext, _ datum) error {
		beat.Set(c, c.Time())
		return nil
	}, append(parts, beat, other)...)
}

func TestATimerThatNeverStopsFailsTheJobAtTheEnd(t *testing.T) {
	const keys = 2000
	for name, again := range map[string]func(c *intContext, beat, other *intTimer, at time.Time){
		"after setting a time on the other clock": func(c *intContext, beat, other *intTimer, at time.Time) {
			if c.Key() == 0 {
				other.Set(c, c.Now())
				beat.Set(c, at.Add(milli))
			}
		},
		"after many keys whose timers did": func(c *intContext, beat, _ *intTimer, at time.Time) {
			if c.Key() == keys-1 || at.UnixMilli() == int64(c.Key()) {
				beat.Set(c, at.Add(milli))
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := startBench(t, func(in runtime.Stream[datum]) runtime.Stream[int] { return beating(in, again) })
			for key := range keys {
				b.in.Queue(datum{Key: key, At: int64(key)})
			}
			if err := b.Failure(b.End); !strings.Contains(err.Error(), "keeps being set") {
				t.Errorf("the failure is %v", err)
			}
		})
	}
}

func TestAHeartbeatEndsWithItsStreamThoughATableGoesOn(t *testing.T) {
	b := newBench[int](t)
	rows := weirtest.NewInput[datum](b.Harness)
	b.Start(func(job *runtime.Job) {
		rules := operators.Broadcast("rules", tableOf(runtime.Read(job, "rows", rows.Source())))
		in := runtime.Read(job, "in", b.in.Source(), runtime.EventTime(datum.time, time.Hour))
		runtime.Write(beating(in, func(c *intContext, beat, _ *intTimer, at time.Time) {
			if c.Emit(int(at.UnixMilli())); !c.Ended() && at.UnixMilli() < 9 {
				beat.Set(c, at.Add(milli))
			}
		}, rules), "out", b.out.Sink())
	})
	b.in.Send(datum{})
	b.in.Advance(time.UnixMilli(1))
	b.in.End()
	b.out.Want(0, 1, 2)
}

func TestTimersThatWaitingRecordsSetAtTheEndAreNoChain(t *testing.T) {
	const n = 100_010
	b := startBench(t, func(in runtime.Stream[datum]) runtime.Stream[int] {
		next := operators.EventTimer("next", func(c *intContext, at time.Time) error {
			if at.UnixMilli() == n {
				c.Emit(n)
			}
			return nil
		})
		return operators.ProcessInOrder(byKey(in), "order", func(c *intContext, _ datum) error {
			next.Set(c, c.Time().Add(milli))
			return nil
		}, next)
	})
	records := make([]datum, n)
	for i := range records {
		records[i].At = int64(i)
	}
	b.in.Queue(records...)
	b.End()
	b.out.Want(n)
}
