package benchmarks

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"sync"

	"github.com/weir-stream/weir/reporters/jsonl"
	"github.com/weir-stream/weir/runtime"
)

// Run runs one workload. It writes JSON Lines to w: each span as it is reported
// and then, if the input ended, a [Result].
func Run(ctx context.Context, c Config, w io.Writer) error {
	if err := run(ctx, c, &output{w: w}); err != nil {
		return fmt.Errorf("bench %s: %w", c.Workload, err)
	}
	return nil
}

func run(ctx context.Context, c Config, out *output) (err error) {
	if err := c.check(); err != nil {
		return err
	}
	if c.Dir == "" {
		if c.Dir, err = os.MkdirTemp("", "weir-bench-"); err != nil {
			return err
		}
		defer os.RemoveAll(c.Dir)
	}
	job, meter, err := build(c, out)
	if err != nil {
		return err
	}
	if c.CPUProfile != nil {
		if err := pprof.StartCPUProfile(c.CPUProfile); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	if c.StopAfter > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.StopAfter)
		defer cancel()
	}
	if err := job.Run(ctx); err != nil || job.Status().Phase != runtime.Finished {
		return err
	}
	return out.print(meter.result(c))
}

func build(c Config, out *output) (*runtime.Job, *meter, error) {
	options, err := c.options()
	if err != nil {
		return nil, nil, err
	}
	job := runtime.NewJob(c.Workload, append(options, runtime.TraceReporters(jsonl.New(out)))...)
	m := &meter{out: out, milestone: c.Milestone, checkpoints: func() int64 { return job.Stats().Counts().Completed }}
	in := &input{generator: newGenerator(c.Seed), config: c, job: job, meter: m}
	w, _ := findWorkload(c.Workload)
	if w.prepare != nil {
		if err := w.prepare(in); err != nil {
			return nil, nil, err
		}
	}
	runtime.Write(w.build(in), "digest", digestSink(m))
	return job, m, nil
}

// output keeps the lines of several goroutines apart.
type output struct {
	mu sync.Mutex
	w  io.Writer
}

func (o *output) Write(line []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.w.Write(line)
}

func (o *output) print(v any) error { return json.NewEncoder(o).Encode(v) }
