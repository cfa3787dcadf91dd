//go:build unix

package main

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weir-stream/weir/cmd/weir/internal/audit"
	"github.com/weir-stream/weir/runtime"
)

var seed = flag.Uint64("seed", 1, "seed of the texts, the settings and the moments of the kills")

// A trial is one word count, from its first process to its last.
type trial struct {
	t      *testing.T
	random *rand.Rand
	dir    string
	counts audit.Counts
	// output holds the checkpoints too, and committed reads it.
	output    string
	committed fs.FS
	found     int
	inFlight  int
}

const (
	trialFiles = 4
	trialLines = 8000 // in each
	// At these rates a trial lasts for some kills, and until it is told to go on.
	brisk, slow = 20_000, 200
)

func newRandom() *rand.Rand { return rand.New(rand.NewPCG(*seed, 0)) }

func newTrial(t *testing.T, random *rand.Rand) *trial {
	dir := t.TempDir()
	r := &trial{t: t, random: random, dir: dir, counts: audit.Counts{}, output: filepath.Join(dir, "out")}
	r.committed = os.DirFS(r.output)
	for i := range trialFiles {
		text := audit.Text(random.Uint64(), trialLines)
		r.counts.Add(text)
		check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".txt")), []byte(text), 0o600))
	}
	return r
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// start runs the job with other settings each time. A rate of 0 is no limit.
func (r *trial) start(rate int) *process {
	args := []string{"run", "wordcount", "--input", filepath.Join(r.dir, "*.txt"), "--output", r.output,
		"--parallelism", strconv.Itoa(1 + r.random.IntN(5)),
		"--checkpoint-mode", pick(r.random, "aligned", "unaligned", "auto"),
		"--checkpoint-interval", pick(r.random, "5ms", "20ms", "50ms"),
		"--memory", pick(r.random, tightMemory, "64"),
		// The same folder again means local recovery.
		"--state-dir", filepath.Join(r.dir, pick(r.random, "disk1", "disk2"))}
	if rate > 0 {
		args = append(args, "--rate", strconv.Itoa(rate))
	}
	return start(r.t, args...)
}

// kill kills one process, and reports false if the job finished first. The
// moment counts from an event, so that a slow machine reaches every phase too.
func (r *trial) kill() bool {
	p := r.start(pick(r.random, brisk, brisk, 0)) // with no limit, queues fill and barriers overtake
	for _, span := range pick(r.random, nil, []string{"JobInitialization"}, []string{"Checkpoint"}, []string{"Checkpoint", "Checkpoint"}) {
		p.next(span)
	}
	time.Sleep(time.Duration(r.random.Int64N(int64(100 * time.Millisecond))))
	killed := p.kill()
	r.inFlight += p.inFlight
	r.audit()
	return killed
}

// audit checks what holds at any moment: committed lines are right, and stay.
func (r *trial) audit() audit.Result {
	r.t.Helper()
	result, err := r.counts.Check(r.committed)
	check(r.t, err)
	if result.Doubled+result.Invented > 0 || result.Found < r.found {
		r.t.Fatalf("seed %d: %+v, and %d lines were committed before", *seed, result, r.found)
	}
	r.found = result.Found
	return result
}

// finish runs the job to its end, and returns the checkpoint that it resumed from.
func (r *trial) finish() int64 {
	r.t.Helper()
	p := r.start(0)
	from := p.await("JobInitialization")
	p.succeed()
	if result := r.audit(); !result.Exact() {
		r.t.Fatalf("seed %d: %+v", *seed, result)
	}
	return from
}

// replace freezes a process, lets another take over, and wakes the first while that one runs.
func (r *trial) replace() {
	r.t.Helper()
	old := r.start(slow)
	saved := old.await("Checkpoint")
	time.Sleep(time.Duration(r.random.Int64N(int64(50 * time.Millisecond))))
	old.signal(syscall.SIGSTOP)

	successor := r.start(slow)
	if from := successor.await("JobInitialization"); from < saved {
		r.t.Fatalf("checkpoint %d completed, but the successor resumed from %d", saved, from)
	}
	successor.await("Checkpoint")
	old.signal(syscall.SIGCONT)
	old.wait()
	_, said, _ := strings.Cut(old.log.String(), "\nweir: ")
	if old.cmd.ProcessState.ExitCode() != 1 || !strings.Contains(said, runtime.ErrFenced.Error()) {
		old.fail("was not fenced")
	}

	successor.await("Checkpoint")
	successor.stop()
	if successor.failures > 0 || strings.Contains(successor.log.String(), "WARN") {
		successor.fail("was disturbed")
	}
	r.audit()
}
