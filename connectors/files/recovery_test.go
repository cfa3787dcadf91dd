package files_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/connectors/files"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

type count struct {
	Word string `json:"word"`
	N    int    `json:"n"`
}

const words, perWord = 7, 1500

func wordsText() string {
	var b strings.Builder
	for i := range words * perWord {
		fmt.Fprintf(&b, "word%d\n", i%words)
	}
	return b.String()
}

var countFormat = format.CSV[count](format.ForPrograms())

// countWords adds steps that write each word's running count, and call each for every record.
func countWords(job *runtime.Job, in, out string, each func() error, options ...files.SinkOption) {
	seen := statebackend.Value[int]("seen")
	keyed := operators.KeyBy(runtime.Read(job, "in", files.Source(in, format.Lines(), files.RangeSize(4096))), func(w string) string { return w })
	runtime.Write(operators.Process(keyed, "count", func(c *operators.Context[string, count], word string) error {
		n, _ := seen.Get(c)
		seen.Set(c, n+1)
		c.Emit(count{word, n + 1})
		return each()
	}, seen), "out", files.Sink(out, countFormat, options...))
}

// wantCounts checks that the files, in name order, count each word up without a gap.
func wantCounts(t *testing.T, out string) {
	t.Helper()
	got, err := readAll(t, out, countFormat)
	must(t, err)
	last := map[string]int{}
	for _, c := range got {
		if last[c.Word]++; c.N != last[c.Word] {
			t.Fatalf("%s has count %d where %d is due", c.Word, c.N, last[c.Word])
		}
	}
	if len(got) != words*perWord {
		t.Fatalf("%d records, want %d", len(got), words*perWord)
	}
}

var sinkVariants = map[string][]files.SinkOption{
	"default":         nil,
	"rolled, gzip":    {files.Roll(2000, time.Hour), files.Compress(format.Gzip)},
	"folders, rolled": {files.FolderByKey(func(c count) string { return c.Word }), files.Roll(3000, 10*time.Millisecond)},
}

func TestOutputIsExactAndInOrderThroughCrashesStopsAndRescales(t *testing.T) {
	for name, options := range sinkVariants {
		t.Run(name, func(t *testing.T) {
			store, random := buckettest.New(t), rand.New(rand.NewPCG(3, 4))
			store.Write("in/words", []byte(wordsText()))
			var calls atomic.Int64
			for run := 0; ; run++ {
				ctx, stop := context.WithCancel(t.Context())
				var writes atomic.Int64
				fatal, fault := 5+random.Int64N(20+int64(run)), buckettest.Fault(run%4)
				store.Intercept(func(_ context.Context, op buckettest.Op) buckettest.Fault {
					if op.Kind != buckettest.Write || writes.Add(1) != fatal {
						return buckettest.None
					}
					if fault == buckettest.None {
						store.Crash()
					}
					return fault
				})
				job := newJob(runtime.Checkpoints(store.URL()+"/out/_checkpoints", time.Millisecond), runtime.Parallelism(1+random.IntN(4)),
					runtime.Restarts(runtime.FixedDelay(100, 0)), runtime.OutageLimit(0))
				countWords(job, store.URL()+"/in", store.URL()+"/out", func() error {
					switch call := calls.Add(1); {
					case call%4000 == 0:
						stop()
					case call%2501 == 0:
						return errInjected
					case call%100 == 0:
						time.Sleep(100 * time.Microsecond)
					}
					return nil
				}, options...)
				err := job.Run(ctx)
				if err != nil && !errors.Is(err, errInjected) && !errors.Is(err, buckettest.ErrInjected) && !errors.Is(err, buckettest.ErrCrashed) {
					t.Fatal(err)
				}
				if stop(); err == nil && job.Status().Phase == runtime.Finished {
					break
				}
			}
			store.Intercept(nil)
			wantCounts(t, store.URL()+"/out")
		})
	}
}

// failPublishing has the nth write of output fail.
func failPublishing(store *buckettest.Store, nth int64, fault buckettest.Fault) {
	var writes atomic.Int64
	store.Intercept(func(_ context.Context, op buckettest.Op) buckettest.Fault {
		if op.Kind == buckettest.Write && strings.Contains(op.Key, "part-") && writes.Add(1) == nth {
			return fault
		}
		return buckettest.None
	})
}

// Hazard 13.
func TestCrashBetweenMetadataAndCommit(t *testing.T) {
	for _, fault := range []buckettest.Fault{buckettest.FailBefore, buckettest.FailMidway, buckettest.FailAfter} {
		t.Run(strconv.Itoa(int(fault)), func(t *testing.T) {
			store := buckettest.New(t)
			store.Write("in", []byte(wordsText()))
			run := func(options ...files.SinkOption) error {
				job := newJob(onRequest(store.URL() + "/checkpoints"))
				countWords(job, store.URL()+"/in", store.URL()+"/out", func() error { return nil }, options...)
				return job.Run(t.Context())
			}
			failPublishing(store, 2, fault)
			if err := run(files.Roll(20_000, 0)); !errors.Is(err, buckettest.ErrInjected) {
				t.Fatalf("got error %v", err)
			}
			store.Crash()
			// What is published was fixed by the checkpoint, whatever the options are now.
			must(t, run(files.Compress(format.Zstd), files.FolderByKey(func(c count) string { return c.Word })))
			wantCounts(t, store.URL()+"/out")
		})
	}
}

// Hazard 14.
func TestStagedFileAbsentOnRestore(t *testing.T) {
	store := buckettest.New(t)
	run := func() error {
		job := newJob(onRequest(store.URL() + "/checkpoints"))
		runtime.Write(runtime.Read(job, "in", files.Source(store.URL()+"/in", format.Lines())), "out", files.Sink(store.URL()+"/out", format.Lines()))
		return job.Run(t.Context())
	}
	store.Write("in", []byte(wordsText()))
	failPublishing(store, 1, buckettest.FailBefore)
	wantError(t, run(), "publish")
	staged := store.Keys("checkpoints/data/")
	if len(staged) != 1 {
		t.Fatalf("staged %v", staged)
	}
	data := store.Read(staged[0])
	store.Remove(staged[0])
	if err := run(); !errors.Is(err, checkpoint.ErrCorrupt) {
		t.Fatalf("got error %v", err)
	}

	store.Write(staged[0], data)
	must(t, run())
	published := store.Keys("out/")
	if len(published) != 1 || string(store.Read(published[0])) != wordsText() {
		t.Fatalf("published %v", published)
	}
	// A file that its reader has taken away was committed, not lost.
	store.Remove(published[0])
	if must(t, run()); len(store.Keys("out/")) > 0 {
		t.Error("the file was published again")
	}
}

// Hazard 17.
func TestSinkScaledDownOrRemoved(t *testing.T) {
	in, out, checkpoints, lines := t.TempDir(), t.TempDir(), buckettest.New(t).URL(), numbered("%d", 4)
	for _, line := range lines {
		write(t, in+"/"+line, line+"\n")
	}
	follow := func(parallelism int, name string) *runtime.Job {
		job := newJob(runtime.Checkpoints(checkpoints, poll), runtime.Parallelism(parallelism))
		runtime.Write(runtime.Read(job, "in", files.Source(in, format.Lines(), files.Follow(poll))), name, files.Sink(out, format.Lines(), files.Roll(1<<30, time.Hour)))
		return job
	}
	r := start(t, follow(4, "out"))
	r.until(func() bool { return r.Settle(t.Context()) == nil && r.Status().Steps[1].In == 4 })
	r.awaitCheckpoint()
	write(t, in+"/0", "")
	wantChanged(t, r.wait(), in)
	write(t, in+"/0", "0\n")
	wantFiles(t, out) // each subtask's segment is held

	wantError(t, follow(1, "another").Run(t.Context()), `"out"`)
	start(t, follow(1, "out")).stop()
	got, err := readAll(t, out, format.Lines())
	must(t, err)
	wantSame(t, got, lines)
}

func TestAKilledWritersLeftoversAreSwept(t *testing.T) {
	out, checkpoints := t.TempDir(), buckettest.New(t).URL()
	run := func(sink runtime.Sink[string]) error {
		job := newJob(onRequest(checkpoints))
		runtime.Write(runtime.Read(job, "in", memory.Slice([]string{"a1"})), "out", sink)
		return job.Run(t.Context())
	}
	sink := files.Sink(out, format.Lines(), files.FolderByKey(initial))
	killed := sink
	killed.Publish = func(_ context.Context, p runtime.Publication) error {
		if p.Starting {
			return nil
		}
		return errInjected
	}
	wantError(t, run(killed), "injected")
	swept := map[string]bool{"a/.weir-tmp-X-part-1.txt": true, ".weir-tmp-X-part-1.txt": true, ".weir-tmp-X-_weir-probe": true, "_other/.weir-tmp-X-1": false, ".mine": false}
	for name := range swept {
		write(t, out+"/"+name, "half")
	}
	must(t, run(sink))
	wantFiles(t, out, "a: a1")
	for name, want := range swept {
		if _, err := os.Stat(out + "/" + name); errors.Is(err, fs.ErrNotExist) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}
