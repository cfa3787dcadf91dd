//go:build unix

package reporters_test

import (
	"context"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	goruntime "runtime"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/reporters/metrics"
	"github.com/weir-stream/weir/reporters/otlp"
	"github.com/weir-stream/weir/runtime"
)

// BenchmarkOverhead runs one job, of a source, a shuffle, a keyed step and a
// sink, under each kind of watching. An op is a record. At "full" the step does
// next to nothing; at "200k" it works so that all cores take 200,000 records a
// second. A traced record has four spans, which go over OTLP to loopback.
func BenchmarkOverhead(b *testing.B) {
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer collector.Close()
	tracing := func(ratio float64) func(*testing.B, *runtime.Job) {
		return func(_ *testing.B, job *runtime.Job) {
			job.Configure(runtime.TraceRecords(ratio), runtime.TraceReporters(otlp.New(otlp.HTTP(), otlp.Endpoint(collector.URL))))
		}
	}
	for _, load := range []struct {
		name   string
		rounds int
	}{{"full", 0}, {"200k", roundsFor(time.Duration(goruntime.GOMAXPROCS(0)) * time.Second / 200_000)}} {
		for _, way := range []struct {
			name  string
			watch func(*testing.B, *runtime.Job)
		}{
			{"off", func(*testing.B, *runtime.Job) {}}, {"metrics", scrapeEverySecond},
			{"trace-none", tracing(0)}, {"trace-1%", tracing(0.01)}, {"trace-all", tracing(1)},
		} {
			b.Run("load="+load.name+"/watch="+way.name, func(b *testing.B) { measure(b, load.rounds, way.watch) })
		}
	}
}

func measure(b *testing.B, rounds int, watch func(*testing.B, *runtime.Job)) {
	job := runtime.NewJob("overhead", runtime.Logger(slog.New(slog.DiscardHandler)))
	source := memory.Slice[uint64](nil)
	source.Read = func(_ context.Context, _ runtime.Split[int], feed *runtime.Feed[uint64, int]) (err error) {
		for i := 0; i < b.N && err == nil; i++ {
			err = feed.Add(uint64(i), i+1)
		}
		return err
	}
	keyed := operators.KeyBy(runtime.Read(job, "in", source), func(v uint64) uint64 { return v % 10_000 })
	sums := operators.Reduce(keyed, "work", func(sum, v uint64) uint64 { return spin(sum+v, rounds) })
	runtime.Write(sums, "out", runtime.Sink[uint64]{Open: func(*runtime.SinkSubtask) (runtime.Writer[uint64], error) {
		return runtime.Writer[uint64]{Write: func(uint64) error { return nil }}, nil
	}})
	watch(b, job)
	b.ResetTimer()
	before := cpu(b)
	if err := job.Run(b.Context()); err != nil {
		b.Fatal(err)
	}
	status, n := job.Status(), float64(b.N)
	b.ReportMetric(float64(cpu(b)-before)/n, "cpu-ns/op")
	b.ReportMetric(n/b.Elapsed().Seconds(), "records/s")
	b.ReportMetric(float64(status.ShedTraces)/n, "shed/op")
	b.ReportMetric(float64(status.DroppedSpans), "dropped-spans")
}

func scrapeEverySecond(b *testing.B, job *runtime.Job) {
	registry, done := prometheus.NewRegistry(), make(chan struct{})
	registry.MustRegister(metrics.New(job))
	page := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	go func() {
		defer close(done)
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				page.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/metrics", nil))
			case <-b.Context().Done():
				return
			}
		}
	}()
	b.Cleanup(func() { <-done })
}

//go:noinline
func spin(x uint64, rounds int) uint64 {
	for range rounds {
		x = (x ^ x>>31) * 0x9e3779b97f4a7c15
	}
	return x
}

// roundsFor goes by the best of many short tries, which a busy machine does not spoil.
func roundsFor(d time.Duration) int {
	const rounds = 100_000
	best := time.Duration(math.MaxInt64)
	for range 200 {
		began := time.Now()
		if spin(1, rounds) != 0 { // always, but it keeps the work in
			best = min(best, time.Since(began))
		}
	}
	return int(rounds * d / best)
}

func cpu(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
