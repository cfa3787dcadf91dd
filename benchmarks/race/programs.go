package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weir-stream/weir/benchmarks"
	"github.com/weir-stream/weir/benchmarks/internal/usage"
	"github.com/weir-stream/weir/traces"
)

const (
	weir    = "weir"
	rocksDB = "rocksdb"
	heap    = "heap"
)

var (
	engines     = []string{weir, rocksDB, heap}
	engineTitle = map[string]string{weir: "Weir", rocksDB: "Flink, RocksDB", heap: "Flink, heap"}
)

// An outcome is what a process has printed so far.
type outcome struct {
	checkpoints []traces.Span // completed ones
	initialized *traces.Span
	milestone   time.Duration // from the start of the process
	result      *benchmarks.Result
	peakMB      int64
}

// A launcher runs an engine with dir as its folder, until it exits or until
// enough, which is asked after each line, is true.
type launcher func(ctx context.Context, engine, dir string, args []string, enough func(*outcome) bool) (*outcome, error)

func toTheEnd(*outcome) bool { return false }

// programs are the two executables.
type programs struct {
	weir, flink  string
	flinkOptions []string
	versions     map[string]string
}

// prepare builds what the engines need, so that no timed run does.
func (p *programs) prepare(ctx context.Context, chosen []string, work string) error {
	module, err := output(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/weir-stream/weir")
	if err != nil {
		return fmt.Errorf("%w (run the race in a clone of Weir)", err)
	}
	if p.weir == "" && slices.Contains(chosen, weir) {
		p.weir = filepath.Join(work, "weir")
		if _, err := output(ctx, "go", "build", "-o", p.weir, filepath.Join(module, "cmd", "weir")); err != nil {
			return err
		}
	}
	p.flink, p.versions = filepath.Join(module, "benchmarks", "flink", "run"), map[string]string{}
	for _, engine := range chosen {
		if engine == weir {
			p.versions[engine], err = output(ctx, p.weir, "version")
		} else {
			p.versions[engine], err = output(ctx, p.flink, "--version")
			p.versions[engine] = strings.Join(append([]string{"Flink", p.versions[engine]}, p.flinkOptions...), " ")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), failure(cmd, err, &stderr)
}

func failure(cmd *exec.Cmd, err error, stderr *bytes.Buffer) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w\n%s", cmd, err, bytes.TrimSpace(stderr.Bytes()))
}

func (p *programs) command(ctx context.Context, engine string, args []string) *exec.Cmd {
	if engine == weir {
		return exec.CommandContext(ctx, p.weir, append([]string{"bench"}, args...)...)
	}
	args = append(args, "--backend", map[string]string{rocksDB: "rocksdb", heap: "hashmap"}[engine])
	for _, option := range p.flinkOptions {
		key, value, _ := strings.Cut(option, "=")
		args = append(args, "-D"+key, value)
	}
	return exec.CommandContext(ctx, p.flink, args...)
}

// launch is a [launcher]. It kills rather than stops, since a last checkpoint is in no figure.
func (p *programs) launch(ctx context.Context, engine, dir string, args []string, enough func(*outcome) bool) (*outcome, error) {
	running, kill := context.WithCancel(ctx)
	defer kill()
	cmd := p.command(running, engine, slices.Concat(args, []string{"--dir", dir}))
	var stderr bytes.Buffer
	cmd.Stderr, cmd.Env = &stderr, append(os.Environ(), "TMPDIR="+dir) // so that a killed process leaves nothing elsewhere
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var (
		o         outcome
		satisfied bool
	)
	lines := bufio.NewScanner(stdout)
	for err == nil && !satisfied && lines.Scan() {
		err = o.read(lines.Bytes(), time.Since(start))
		satisfied = enough(&o)
	}
	if err = errors.Join(err, lines.Err()); satisfied || err != nil {
		kill()
	}
	if exit := cmd.Wait(); !satisfied && err == nil {
		err = exit
	}
	if ctx.Err() != nil {
		return &o, ctx.Err()
	}
	o.peakMB = usage.PeakOf(cmd.ProcessState) >> 20
	return &o, failure(cmd, err, &stderr)
}

func (o *outcome) read(line []byte, elapsed time.Duration) error {
	var kind struct {
		Span string `json:"span"`
		benchmarks.Milestone
		Workload string `json:"workload"`
	}
	if err := json.Unmarshal(line, &kind); err != nil {
		return fmt.Errorf("read the line %q: %w", line, err)
	}
	switch {
	case kind.Workload != "":
		return json.Unmarshal(line, &o.result)
	case kind.Rows > 0:
		o.milestone = elapsed
	case kind.Span == "JobInitialization":
		return json.Unmarshal(line, &o.initialized)
	case kind.Span == "Checkpoint":
		var span traces.Span
		err := json.Unmarshal(line, &span)
		if status, _ := span.Text("checkpointStatus"); status == "COMPLETED" {
			o.checkpoints = append(o.checkpoints, span)
		}
		return err
	}
	return nil
}

// attribute returns an integer of every completed checkpoint.
func (o *outcome) attribute(key string) (s series) {
	for _, span := range o.checkpoints {
		if v, ok := span.Int(key); ok {
			s = append(s, float64(v))
		}
	}
	return s
}
