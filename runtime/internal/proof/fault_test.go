package proof_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/runtime"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the fault test's first seed")
	seedCount = flag.Uint64("seeds", 100, "how many seeds the fault test runs")
	hangLimit = flag.Duration("hang", time.Minute, "after how long the fault test takes a process to hang")
)

// A seed fixes the job, its input, and each process's settings, blow and
// sequence of storage faults. It does not fix the scheduler, so where a barrier
// falls and which request meets a fault vary: replay a seed with -count.
func TestRandomJobsPublishExactlyOnceThroughRandomFaults(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	seen := &coverage{counts: map[string]int{}}
	var g errgroup.Group
	g.SetLimit(4)
	for seed := *firstSeed; seed < *firstSeed+*seedCount && !t.Failed(); seed++ {
		g.Go(func() error {
			t.Run(fmt.Sprint(seed), func(t *testing.T) { trySeed(t, seed, seen) })
			return nil
		})
	}
	_ = g.Wait()
	t.Log(seen.counts)
	for _, what := range []string{"restores", "restored remote", "restored local_disk", "unaligned checkpoints", "failed checkpoints", "restarts in process", "fenced"} {
		if seen.counts[what] == 0 && seen.counts["seeds"] >= 100 {
			t.Errorf("no seed came to %q, so the test proves less than it should", what)
		}
	}
}

func trySeed(t *testing.T, seed uint64, seen *coverage) {
	r := rand.New(rand.NewPCG(seed, 0))
	j, store, stateDir := newRandomJob(r), buckettest.New(t), t.TempDir()
	store.Intercept(misfortune)
	var lives []*life
	start := func(f fate) *life {
		lives = append(lives, startLife(t.Context(), j, f, r.Uint64(), store, stateDir, lives))
		return lives[len(lives)-1]
	}
	defer func() {
		if t.Failed() {
			t.Logf("replay: go test ./runtime/internal/proof -run RandomJobs -seed %d -seeds 1 -count 100\n%v", seed, j)
			for _, l := range lives {
				if isClosed(l.done) {
					t.Logf("%+v: %v", l.fate, l.err)
				} else {
					t.Logf("%+v: still at %+v", l.fate, l.job.Status())
				}
			}
		}
	}()

	// A frozen process wakes when the next one meets its own blow.
	thaw := func() {}
	for range 1 + r.IntN(5) {
		l := start(newFate(r))
		await(t, l.struck, l.done)
		thaw()
		thaw = func() { close(l.thawed) }
		if damage := r.Uint64(); l.Blow != replaced && l.Blow != frozen {
			await(t, l.done, nil)
			if damage%4 == 0 && !slices.ContainsFunc(lives, func(l *life) bool { return !isClosed(l.done) }) {
				damageLocalState(t, stateDir, damage/4)
			}
		}
	}
	thaw()
	overlapped := slices.ContainsFunc(lives, func(l *life) bool { return l.Blow == replaced || l.Blow == frozen })
	for _, l := range lives {
		if await(t, l.done, nil); !l.deserved(overlapped) {
			t.Errorf("a process ended with an error that nothing explains: %v", l.err)
		}
	}

	calm := newFate(r)
	calm.Retain, calm.FaultsIn100, calm.AtRequest, calm.AtRecord = 1, 0, 0, 0
	last := start(calm)
	if await(t, last.done, nil); last.err != nil || last.job.Status().Phase != runtime.Finished {
		t.Fatalf("an undisturbed process ended %v: %v", last.job.Status().Phase, last.err)
	}
	store.Crash()
	wantLines(t, published(store, "out"), j.expected(len(j.stages)))
	if j.tap < len(j.stages) {
		wantLines(t, published(store, "tap"), j.expected(j.tap))
	}
	if last.job.Stats().Counts().Completed > 0 {
		wantNoGarbage(t, store)
	}
	seen.add(lives)
}

func await(t *testing.T, a, b <-chan struct{}) {
	t.Helper()
	select {
	case <-a:
	case <-b:
	case <-time.After(*hangLimit):
		_ = pprof.Lookup("goroutine").WriteTo(os.Stderr, 1)
		t.Fatal("a process hangs")
	}
}

// deserved reports whether what befell the process explains how it ended.
func (l *life) deserved(overlapped bool) bool {
	switch err := l.err; {
	case err == nil, errors.Is(err, errKilled):
		return true
	case errors.Is(err, runtime.ErrFenced):
		return overlapped
	case errors.Is(err, checkpoint.ErrCorrupt):
		// Its successor cleaned up, and the request that would have shown that failed.
		return overlapped && (l.FaultsIn100 > 0 || isClosed(l.dead))
	case errors.Is(err, errInjected):
		return isClosed(l.struck) // too late to restart
	}
	// A first start is refused, and a stopped job is not restarted.
	return errors.Is(l.err, buckettest.ErrInjected) || errors.Is(l.err, buckettest.ErrCrashed) || overlapped && errors.Is(l.err, checkpoint.ErrUnavailable)
}

// damageLocalState changes a byte in one of the files kept for local recovery.
func damageLocalState(t *testing.T, stateDir string, choice uint64) {
	files, _ := filepath.Glob(filepath.Join(stateDir, "*", "*", "[0-9]*"))
	if len(files) == 0 {
		return
	}
	path := files[choice%uint64(len(files))]
	data, err := os.ReadFile(path)
	if err == nil && len(data) > 0 {
		data[choice%uint64(len(data))] ^= 1
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// coverage counts what the seeds came to.
type coverage struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *coverage) add(lives []*life) {
	t.mu.Lock()
	defer t.mu.Unlock()
	note := func(what string, happened bool) {
		if happened {
			t.counts[what]++
		}
	}
	note("seeds", true)
	for _, l := range lives {
		stats := l.job.Stats()
		t.counts["completed checkpoints"] += int(stats.Counts().Completed)
		t.counts["failed checkpoints"] += int(stats.Counts().Failed)
		t.counts["restarts in process"] += l.job.Status().Restarts
		note(string(l.Blow), isClosed(l.struck))
		note("fenced", errors.Is(l.err, runtime.ErrFenced))
		for _, c := range stats.History() {
			note("unaligned checkpoints", c.Failure == "" && slices.ContainsFunc(c.Subtasks, func(s checkpoint.SubtaskStats) bool { return s.Unaligned }))
		}
		for _, r := range stats.Restores() {
			note("restores", r.CheckpointID != 0 && len(r.Subtasks) > 0)
			for _, origin := range []checkpoint.Origin{checkpoint.Remote, checkpoint.LocalDisk} {
				note("restored "+strings.ToLower(string(origin)), slices.ContainsFunc(r.Subtasks, func(s checkpoint.SubtaskRestore) bool { return s.Bytes[origin] > 0 }))
			}
		}
	}
}
