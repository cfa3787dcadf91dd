package figures

import (
	"context"
	"flag"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/weir-stream/weir/benchmarks/internal/usage"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/runtime"
)

var scale = flag.Float64("scale", 1, "multiply each benchmark's size or duration")

func scaled[N int64 | time.Duration](n N) N { return max(1, N(float64(n)**scale)) }

const megabyte = 1 << 20

var quiet = slog.New(slog.DiscardHandler)

func newJob(b *testing.B, interval time.Duration, options ...runtime.Option) *runtime.Job {
	job := runtime.NewJob("figure", runtime.Logger(quiet), runtime.Parallelism(2), runtime.NoRestarts(), runtime.Checkpoints(b.TempDir(), interval))
	job.Configure(options...)
	return job
}

func run(b *testing.B, job *runtime.Job) {
	b.Helper()
	if err := job.Run(b.Context()); err != nil {
		b.Fatal(err)
	}
}

// script is a source of one split. No job here is restored, so it has no position.
func script[T any](read func(context.Context, *runtime.Feed[T, int]) error) runtime.Source[T, int] {
	return runtime.Source[T, int]{
		Splits: func(context.Context, []runtime.Split[int]) ([]runtime.Split[int], error) {
			return []runtime.Split[int]{{ID: "all"}}, nil
		},
		Read: func(ctx context.Context, _ runtime.Split[int], feed *runtime.Feed[T, int]) error {
			return read(ctx, feed)
		},
	}
}

// addUpTo feeds 0 to n-1, all at time 0.
func addUpTo(feed *runtime.Feed[int64, int], n int64) (err error) {
	for i := int64(0); i < n && err == nil; i++ {
		err = feed.AddAt(i, 0, 0)
	}
	return err
}

func upTo(job *runtime.Job, n int64) runtime.Stream[int64] {
	source := script(func(_ context.Context, feed *runtime.Feed[int64, int]) error { return addUpTo(feed, n) })
	return runtime.Read(job, "numbers", source, runtime.SourceTime[int64](0))
}

func discard[T any](stream runtime.Stream[T]) {
	runtime.Write(stream, "out", runtime.Sink[T]{Volatile: true, Open: func(*runtime.SinkSubtask) (runtime.Writer[T], error) {
		return runtime.Writer[T]{Write: func(T) error { return nil }}, nil
	}})
}

func collect[T any](stream runtime.Stream[T]) *[]T {
	var out []T
	runtime.Write(stream, "out", memory.ToSlice(&out))
	return &out
}

func itself(n int64) int64 { return n }

func quantile[N float64 | time.Duration](values []N, q float64) N {
	slices.Sort(values)
	return values[int(q*float64(len(values)-1))]
}

func reportMilliseconds(b *testing.B, d time.Duration, name string) {
	b.ReportMetric(float64(d)/float64(time.Millisecond), name+"-ms")
}

// reportMemory puts the process's peak beside the most that a budget allows.
func reportMemory(b *testing.B, budget int64) {
	b.ReportMetric(float64(usage.Peak())/megabyte, "peak-MB")
	b.ReportMetric(1.25*float64(budget)/megabyte+100, "allowed-MB")
}

// checkpointAll returns once a checkpoint holds all that was fed.
func checkpointAll(ctx context.Context, job *runtime.Job, feed *runtime.Feed[int64, int]) error {
	if err := feed.Flush(); err != nil {
		return err
	}
	if err := job.Settle(ctx); err != nil {
		return err
	}
	return job.Checkpoint(ctx)
}
