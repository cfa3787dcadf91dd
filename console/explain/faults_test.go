package explain_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/console/explain"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
	"github.com/weir-stream/weir/traces"
)

const (
	stall      = 3 * time.Second
	slowRecord = 400 * time.Millisecond
)

// faults are what is wrong with one run of the job. Time in these tests is fake.
type faults struct {
	perRecord, open, flush, publish time.Duration
	oneSided                        bool // only one of the two inputs has records
	request                         func(buckettest.Op) bool
	options                         []runtime.Option
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// numbers has each split give 2,000 records and then wait.
func numbers(silent bool) runtime.Source[int, int] {
	return runtime.Source[int, int]{
		Endless: true,
		Splits: func(context.Context, []runtime.Split[int]) ([]runtime.Split[int], error) {
			return []runtime.Split[int]{{ID: "only"}}, nil
		},
		Read: func(ctx context.Context, split runtime.Split[int], feed *runtime.Feed[int, int]) error {
			for n := split.Position; n < 2000 && !silent; n++ {
				if err := feed.Add(n, n+1); err != nil {
					return err
				}
			}
			if err := feed.Flush(); err != nil {
				return err
			}
			<-ctx.Done()
			return ctx.Err()
		},
	}
}

// run runs a job until it has a span of that name, kills it, and diagnoses the span.
func run(t *testing.T, store *buckettest.Store, name string, f faults) explain.Diagnosis {
	t.Helper()
	store.Intercept(func(ctx context.Context, op buckettest.Op) buckettest.Fault {
		if f.request != nil && f.request(op) {
			sleep(ctx, stall)
		}
		return buckettest.None
	})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	spans := make(chan traces.Span, 1000)
	job := runtime.NewJob("faulty", runtime.Logger(slog.New(slog.DiscardHandler)), runtime.Parallelism(1), runtime.Memory(32<<20),
		runtime.Checkpoints(store.URL(), time.Second), runtime.CheckpointMode(runtime.Aligned), runtime.NoRestarts(),
		runtime.TraceReporters(traces.Include(traces.ReporterFunc(func(s traces.Span) { spans <- s }), name)))
	job.Configure(f.options...)
	in := runtime.Read(job, "left", numbers(false)).Union(runtime.Read(job, "right", numbers(f.oneSided)))
	filler := statebackend.Value[string]("filler")
	out := operators.Process(operators.KeyBy(in, func(n int) int { return n }), "work", func(c *operators.Context[int, int], n int) error {
		filler.Set(c, rand.Text()+rand.Text()+rand.Text()+rand.Text())
		c.Emit(n)
		sleep(ctx, f.perRecord)
		return nil
	}, filler, operators.PerSubtask("client", func(ctx context.Context, _ int) (int, error) {
		sleep(ctx, f.open)
		return 0, nil
	}, func(int) error { return nil }))
	sink := memory.Committed(func(ctx context.Context, n int) error {
		if n == 0 {
			sleep(ctx, f.publish)
		}
		return nil
	})
	open := sink.Open
	sink.Open = func(s *runtime.SinkSubtask) (runtime.Writer[int], error) {
		w, err := open(s)
		flush := w.Flush
		w.Flush = func() error {
			sleep(ctx, f.flush)
			return flush()
		}
		return w, err
	}
	runtime.Write(out, "out", sink)

	ended := make(chan error, 1)
	go func() { ended <- job.Run(ctx) }()
	select {
	case err := <-ended:
		t.Fatalf("the job ended: %v", err)
		return explain.Diagnosis{}
	case span := <-spans:
		store.Crash() // so that the stop's own checkpoint does not replace this one
		stop()
		t.Log("the killed job ended with:", <-ended)
		d, _ := explain.Span(span)
		return d
	}
}

func requests(kind buckettest.Kind, prefix string) func(buckettest.Op) bool {
	return func(op buckettest.Op) bool { return op.Kind == kind && strings.HasPrefix(op.Key, prefix) }
}

func want(t *testing.T, d explain.Diagnosis, cause explain.Cause, says string) {
	t.Helper()
	if d.Cause != cause || !strings.Contains(d.Summary, says) || (len(d.Advice) == 0) != (cause == explain.None) {
		t.Errorf("want %s and %q, got\n%s", cause, says, d)
	}
}

func TestFaultsOfACheckpoint(t *testing.T) {
	for _, tc := range []struct {
		name  string
		fault faults
		cause explain.Cause
		says  string
	}{
		{"none", faults{}, explain.None, "Nothing was slow"},
		{"a slow step", faults{perRecord: slowRecord}, explain.Backpressure, "behind other records"},
		{"one input with all the records", faults{perRecord: slowRecord, oneSided: true}, explain.SkewedAlignment, "work > out[0]"},
		{"a sink that is slow to flush", faults{flush: stall}, explain.SlowCapture, "work > out[0]"},
		{"slow writes of data", faults{request: requests(buckettest.Write, "data/")}, explain.SlowUpload, "work > out[0]"},
		{"slow writes of the log", faults{request: requests(buckettest.Write, "log/")}, explain.SlowCommit, "metadata"},
		{"a slow sink", faults{publish: stall}, explain.SlowCommit, "publishing"},
		{"a step that hangs", faults{perRecord: time.Minute, options: []runtime.Option{runtime.CheckpointTimeout(stall)}}, explain.Stuck, "never finished"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { want(t, run(t, buckettest.New(t), "Checkpoint", tc.fault), tc.cause, tc.says) })
		})
	}
}

func TestFaultsOfARestore(t *testing.T) {
	inFlight := faults{perRecord: slowRecord, options: []runtime.Option{runtime.CheckpointMode(runtime.Unaligned)}}
	for _, tc := range []struct {
		name          string
		before, fault faults
		cause         explain.Cause
		says          string
	}{
		{"none", faults{}, faults{}, explain.None, "Nothing was slow"},
		{"slow reads of the log", faults{}, faults{request: requests(buckettest.Read, "log/")}, explain.SlowTakeover, "taking the job over"},
		{"slow reads of data", faults{}, faults{request: requests(buckettest.Read, "data/")}, explain.SlowDownload, "Fetching"},
		{"a step that is slow to open", faults{}, faults{open: stall}, explain.SlowOpen, "work > out[0]"},
		{"many records in flight", inFlight, inFlight, explain.SlowReplay, "work > out[0]"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := buckettest.New(t)
				run(t, store, "Checkpoint", tc.before)
				want(t, run(t, store, "JobInitialization", tc.fault), tc.cause, tc.says)
			})
		})
	}
}
