package benchmarks

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/traces"
)

// small has enough events for windows and timers to fire before the input ends.
func small(workload string) Config {
	c := Defaults()
	c.Workload, c.Events, c.Keys, c.Seed, c.Logger = workload, 130_000, 1000, 7, slog.New(slog.DiscardHandler)
	switch workload {
	case "jsonl":
		c.Events = 10_000
	case "backpressure":
		c.Events = 100
	}
	return c
}

func printed(t testing.TB, c Config) (lines [][]byte) {
	t.Helper()
	var out bytes.Buffer
	if err := Run(t.Context(), c, &out); err != nil {
		t.Fatal(err)
	}
	return bytes.Split(bytes.TrimSpace(out.Bytes()), []byte("\n"))
}

func decode[T any](t testing.TB, line []byte) (v T) {
	t.Helper()
	if err := json.Unmarshal(line, &v); err != nil {
		t.Fatalf("%v in %s", err, line)
	}
	return v
}

func resultOf(t testing.TB, c Config) Result {
	t.Helper()
	lines := printed(t, c)
	return decode[Result](t, lines[len(lines)-1])
}

func wantAnswer(t *testing.T, c Config, rows int64, digest string) {
	t.Helper()
	if got := resultOf(t, c); got.Rows != rows || got.Digest != digest || rows == 0 {
		t.Errorf("at parallelism %d: %d rows with digest %s, want %d with %s", c.Parallelism, got.Rows, got.Digest, rows, digest)
	}
}

func TestWorkloadsMatchAPlainLoop(t *testing.T) {
	for _, name := range Workloads() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := small(name)
			rows, digest := plainAnswer(c)
			for i, setting := range []struct {
				mode     runtime.Mode
				interval time.Duration
			}{{runtime.Aligned, 0}, {runtime.Aligned, 5 * time.Millisecond}, {runtime.Unaligned, 5 * time.Millisecond}, {runtime.Auto, time.Hour}} {
				c.Parallelism, c.Mode, c.Interval = i+1, setting.mode, setting.interval
				wantAnswer(t, c, rows, digest)
			}
		})
	}
}

// stopMidway stops a job once it has read some of its input, and returns how much it read.
func stopMidway(t *testing.T, c Config, after int64) int64 {
	t.Helper()
	job, _, err := build(c, &output{w: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	read := func() (n int64) {
		for _, step := range job.Status().Steps {
			if step.Source {
				n += step.Out
			}
		}
		return n
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() {
		for ctx.Err() == nil && read() < after {
			time.Sleep(100 * time.Microsecond)
		}
		stop()
	}()
	if err := job.Run(ctx); err != nil || job.Status().Phase != runtime.Stopped {
		t.Fatalf("the job is %v, with error %v", job.Status().Phase, err)
	}
	return read()
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	all, folder := map[string]string{}, os.DirFS(dir)
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(folder, path)
		all[path] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestWorkloadsMatchWhenStoppedAndRestored(t *testing.T) {
	for i, name := range Workloads() {
		if name == "jsonl" { // its input cannot be endless
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The first run cannot end before it is stopped. The second ends well
			// past where either split got to, even if one of them did all the reading.
			c := small(name)
			more := c.Events
			c.Events, c.Dir = 1e12, t.TempDir()
			c.Events = (splits*stopMidway(t, c, more/2) + more) / 100 * 100
			c.Restore, c.Dir, c.Parallelism = c.checkpoints(), "", 1+i%4
			before := contents(t, c.Restore)
			rows, digest := plainAnswer(c)
			wantAnswer(t, c, rows, digest)
			if !maps.Equal(contents(t, c.Restore), before) {
				t.Error("the restore changed the folder that it read")
			}
		})
	}
}

// onMilestone is an output that calls a function at that line.
type onMilestone func()

func (f onMilestone) Write(line []byte) (int, error) {
	if bytes.HasPrefix(line, []byte(`{"milestone":`)) {
		f()
	}
	return len(line), nil
}

func TestFilesMatchWhenStoppedAndRestored(t *testing.T) {
	c := small("jsonl")
	c.Events, c.Milestone, c.Dir = 100_000, 1, t.TempDir()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var job *runtime.Job
	// The sink holds the job back until the stop has begun.
	job, _, err := build(c, &output{w: onMilestone(func() {
		for stop(); job.Status().Phase == runtime.Running; {
			time.Sleep(time.Millisecond)
		}
	})})
	if err != nil {
		t.Fatal(err)
	}
	if err := job.Run(ctx); err != nil || job.Status().Phase != runtime.Stopped {
		t.Fatalf("the job is %v, with error %v", job.Status().Phase, err)
	}
	c.Restore, c.Dir, c.Parallelism = c.checkpoints(), "", 3
	rows, digest := plainAnswer(c)
	wantAnswer(t, c, rows, digest)
}

func TestARunPrintsSpansAMilestoneAndItsResult(t *testing.T) {
	c := small("accounts")
	c.Milestone, c.Interval, c.StorageDelay = 5000, time.Hour, time.Millisecond
	lines := printed(t, c)
	var kinds []string
	for _, line := range lines[:len(lines)-1] {
		if m := decode[Milestone](t, line); m.Rows > 0 {
			kinds = append(kinds, fmt.Sprint(m.Rows))
		} else {
			kinds = append(kinds, decode[traces.Span](t, line).Name)
		}
	}
	if slices.Sort(kinds); strings.Join(kinds, " ") != "5000 Checkpoint JobInitialization" {
		t.Errorf("before the result came %v", kinds)
	}
	got := decode[Result](t, lines[len(lines)-1])
	if got.Workload != "accounts" || got.Events != c.Events || got.Seed != c.Seed || got.Rows != c.Events ||
		got.EventsPerSecond != int64(math.Round(float64(c.Events)/got.Seconds)) {
		t.Errorf("the result is %+v", got)
	}
	if got.Checkpoints != 0 {
		t.Errorf("%d checkpoints count as periodic, want none: the only one follows the last row", got.Checkpoints)
	}
}

func TestAStoppedRunPrintsNoResult(t *testing.T) {
	c := small("q1")
	c.Events, c.StopAfter = 1e12, 20*time.Millisecond
	if out := bytes.Join(printed(t, c), nil); bytes.Contains(out, []byte(`"eventsPerSecond"`)) {
		t.Errorf("it printed %s", out)
	}
}

func TestMistakesAreRefused(t *testing.T) {
	used := small("q18")
	used.Events, used.Dir = 1e12, t.TempDir()
	stopMidway(t, used, 1)
	for want, change := range map[string]func(*Config){
		"choose from q1, q3":  func(c *Config) { c.Workload = "q2" },
		"multiple of 100":     func(c *Config) { c.Events = 150 },
		"--keys is 0":         func(c *Config) { c.Keys = 0 },
		"not be negative":     func(c *Config) { c.Interval = -1 },
		"needs checkpoints":   func(c *Config) { c.Restore, c.Interval = used.checkpoints(), 0 },
		"from an earlier run": func(c *Config) { c.Dir = used.Dir },
		"of seed 7":           func(c *Config) { c.Restore, c.Seed = used.checkpoints(), 8 },
		"no completed":        func(c *Config) { c.Restore = t.TempDir() },
	} {
		c := small("q18")
		change(&c)
		if err := Run(t.Context(), c, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
