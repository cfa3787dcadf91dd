package figures

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// BenchmarkLatency finds a keyed job's full load, and then times records from
// source to sink at half of it, with a checkpoint every second. A record's time
// runs from when it was due, so a stall also counts for those that it held up.
func BenchmarkLatency(b *testing.B) {
	for b.Loop() {
		full, _ := flow(b, 0, scaled(5*time.Second))
		reached, latencies := flow(b, full/2, scaled(20*time.Second))
		if len(latencies) == 0 {
			b.Fatal("no record was timed")
		}
		b.ReportMetric(full, "full-events/s")
		b.ReportMetric(reached, "paced-events/s")
		reportMilliseconds(b, quantile(latencies, 0.5), "p50")
		reportMilliseconds(b, quantile(latencies, 0.99), "p99")
		reportMilliseconds(b, quantile(latencies, 1), "max")
	}
}

type stamped struct {
	Key int64
	Due time.Duration // since the first record
}

// flow runs a job for a time at a rate in records per second, or with 0 as fast as it goes.
func flow(b *testing.B, rate float64, length time.Duration) (reached float64, latencies []time.Duration) {
	const (
		keys       = 500_000
		burst      = 1024 // records between two looks at the clock, at full load
		timedEvery = 97
	)
	var (
		start time.Time
		sent  int64
	)
	source := script(func(_ context.Context, feed *runtime.Feed[stamped, int]) error {
		for start = time.Now(); time.Since(start) < length; {
			due, gap := sent+burst, 0.0
			if rate > 0 {
				time.Sleep(100 * time.Microsecond)
				due, gap = int64(time.Since(start).Seconds()*rate), float64(time.Second)/rate
			}
			for ; sent < due; sent++ {
				if err := feed.Add(stamped{sent % keys, time.Duration(float64(sent) * gap)}, 0); err != nil {
					return err
				}
			}
			if err := feed.Flush(); err != nil {
				return err
			}
		}
		reached = float64(sent) / time.Since(start).Seconds()
		return nil
	})
	job := newJob(b, time.Second)
	count := statebackend.Value[int64]("count")
	counted := operators.Process(operators.KeyBy(runtime.Read(job, "records", source), func(s stamped) int64 { return s.Key }), "count",
		func(c *operators.Context[int64, stamped], s stamped) error {
			n, _ := count.Get(c)
			count.Set(c, n+1)
			c.Emit(s)
			return nil
		}, count)
	var mu sync.Mutex
	runtime.Write(counted, "out", runtime.Sink[stamped]{Volatile: true, Open: func(*runtime.SinkSubtask) (runtime.Writer[stamped], error) {
		received, own := 0, make([]time.Duration, 0, int(rate*length.Seconds()/timedEvery))
		return runtime.Writer[stamped]{
			Write: func(s stamped) error {
				if received++; received%timedEvery == 0 {
					own = append(own, time.Since(start)-s.Due)
				}
				return nil
			},
			Close: func() error {
				mu.Lock()
				defer mu.Unlock()
				latencies = append(latencies, own...)
				return nil
			},
		}, nil
	}})
	run(b, job)
	return reached, latencies
}
