package figures

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
	"github.com/weir-stream/weir/traces"
)

// smallBudget is far less than the timers or the list would take.
const smallBudget = 64 * megabyte

// A firing is when one subtask's timers ran, and how many did.
type firing struct {
	first, last time.Time
	timers      int64
}

// BenchmarkTimers sets ten million timers, each for its own key, and has them
// all fall due at once. It times the checkpoints that start while they fire.
func BenchmarkTimers(b *testing.B) {
	n := scaled[int64](10_000_000)
	for b.Loop() {
		var spans []traces.Span
		job := newJob(b, scaled(200*time.Millisecond), runtime.Memory(smallBudget),
			runtime.TraceReporters(traces.Include(traces.ReporterFunc(func(s traces.Span) { spans = append(spans, s) }), "Checkpoint")))
		firings := make([]firing, 2)
		own := operators.PerSubtask("firing", func(_ context.Context, subtask int) (*firing, error) { return &firings[subtask], nil }, nil)
		timer := operators.EventTimer("due", func(c *operators.Context[int64, int64], _ time.Time) error {
			f := own.Get(c)
			if f.timers%256 == 0 {
				f.last = time.Now()
			}
			if f.timers++; f.timers == 1 {
				f.first = f.last
			}
			c.Emit(c.Key())
			return nil
		})
		discard(operators.Process(operators.KeyBy(upTo(job, n), itself), "timers", func(c *operators.Context[int64, int64], key int64) error {
			timer.Set(c, time.UnixMilli(1000+key*7919%n)) // not in the order of their keys
			return nil
		}, timer, own))
		run(b, job)

		if fired := firings[0].timers + firings[1].timers; fired != n {
			b.Fatalf("%d timers fired, want %d", fired, n)
		}
		first := slices.MinFunc([]time.Time{firings[0].first, firings[1].first}, time.Time.Compare)
		last := slices.MaxFunc([]time.Time{firings[0].last, firings[1].last}, time.Time.Compare)
		var during []time.Duration
		for _, s := range spans {
			if s.Start.After(first) && s.Start.Before(last) {
				during = append(during, s.Duration())
			}
		}
		if len(during) == 0 {
			b.Fatalf("no checkpoint started in the %v that timers fired", last.Sub(first))
		}
		b.ReportMetric(float64(n)/last.Sub(first).Seconds(), "fired/s")
		b.ReportMetric(float64(len(during)), "checkpoints")
		reportMilliseconds(b, quantile(during, 0.5), "median-checkpoint")
		reportMilliseconds(b, quantile(during, 1), "max-checkpoint")
		reportMemory(b, smallBudget)
	}
}

// noise fills p with bytes that do not compress.
func noise(p []byte, seed int64) {
	random := rand.NewPCG(uint64(seed), 0)
	for i := range p {
		p[i] = byte(random.Uint64())
	}
}

// BenchmarkLongList appends a million entries of 256 bytes to one key's list, and reads them back.
func BenchmarkLongList(b *testing.B) {
	type entry struct {
		Place   int64
		Payload [248]byte
	}
	n := scaled[int64](1_000_000)
	for b.Loop() {
		job := newJob(b, time.Second, runtime.Memory(smallBudget))
		list := statebackend.List[entry]("list")
		readBack := operators.EventTimer("end", func(c *operators.Context[bool, int64], _ time.Time) error {
			var read int64
			for e := range list.All(c) {
				if e.Place != read {
					return errors.New("the list is out of order")
				}
				read++
			}
			c.Emit(read)
			return nil
		})
		out := collect(operators.Process(operators.KeyBy(upTo(job, n), func(int64) bool { return true }), "list",
			func(c *operators.Context[bool, int64], i int64) error {
				e := entry{Place: i}
				noise(e.Payload[:], i)
				if list.Append(c, e); i == 0 {
					readBack.Set(c, time.UnixMilli(1000))
				}
				return nil
			}, list, readBack))
		if run(b, job); !slices.Equal(*out, []int64{n}) {
			b.Fatalf("read back %v entries, want %d", *out, n)
		}
		reportMemory(b, smallBudget)
	}
}

// BenchmarkFewChanges fills 1 GB of state, and then changes a thousand random
// keys before each of 300 checkpoints. Stored bytes should not follow their number.
func BenchmarkFewChanges(b *testing.B) {
	const changes = 1000
	keys, checkpoints := scaled[int64](10_000_000), max(20, scaled[int64](300))
	for b.Loop() {
		location := b.TempDir()
		job := newJob(b, time.Hour, runtime.Checkpoints(location, time.Hour))
		var written, full, stored, objects []float64
		source := script(func(ctx context.Context, feed *runtime.Feed[int64, int]) error {
			err := errors.Join(addUpTo(feed, keys), checkpointAll(ctx, job, feed))
			for random := rand.New(rand.NewPCG(1, 2)); err == nil && int64(len(full)) < checkpoints; {
				for range changes {
					err = errors.Join(err, feed.AddAt(random.Int64N(keys), 0, 0))
				}
				if err = errors.Join(err, checkpointAll(ctx, job, feed)); err != nil {
					break
				}
				history := job.Stats().History()
				last := history[len(history)-1]
				bytes, files := folderSize(location)
				written, full = append(written, float64(last.CheckpointedSize)), append(full, float64(last.FullSize))
				stored, objects = append(stored, bytes), append(objects, files)
			}
			return err
		})
		type value struct {
			Version int64
			Payload [100]byte
		}
		state := statebackend.Value[value]("value")
		discard(operators.Process(operators.KeyBy(runtime.Read(job, "keys", source), itself), "values", func(c *operators.Context[int64, int64], key int64) error {
			v, _ := state.Get(c)
			v.Version++
			noise(v.Payload[:], key+v.Version*keys)
			state.Set(c, v)
			return nil
		}, state))
		run(b, job)

		fullSize, total, half := quantile(full, 0.5), 0.0, len(stored)/2
		for _, w := range written {
			total += w
		}
		b.ReportMetric(fullSize/megabyte, "fullSize-MB")
		b.ReportMetric(100*quantile(written, 0.5)/fullSize, "median-checkpointed-%")
		b.ReportMetric(100*total/float64(len(written))/fullSize, "mean-checkpointed-%")
		b.ReportMetric(quantile(stored[:half], 0.5)/megabyte, "stored-first-half-MB")
		b.ReportMetric(quantile(stored[half:], 0.5)/megabyte, "stored-second-half-MB")
		b.ReportMetric(quantile(objects[:half], 0.5), "objects-first-half")
		b.ReportMetric(quantile(objects[half:], 0.5), "objects-second-half")
	}
}

// folderSize passes over the files that the job deletes meanwhile.
func folderSize(dir string) (bytes, files float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			bytes, files = bytes+float64(info.Size()), files+1
		}
		return nil
	})
	return bytes, files
}
