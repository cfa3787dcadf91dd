package files_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/connectors/files"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/runtime"
)

// live starts a job whose records show at once.
func live[T any](t *testing.T, checkpoints string, source runtime.Source[T, files.Position], sink runtime.Sink[T]) *running {
	job := newJob(onRequest(checkpoints))
	runtime.Write(runtime.Read(job, "in", source), "out", sink)
	return start(t, job)
}

func TestWatchReadsEachNewFileOnce(t *testing.T) {
	dir, checkpoints := t.TempDir(), buckettest.New(t).URL()
	var got tally
	watch := func() *running {
		return live(t, checkpoints, files.Source(dir, format.Lines(), files.Watch(poll)), memory.ToFunc(got.add))
	}
	r := watch()
	write(t, dir+"/b", "b")
	r.until(got.has(1))
	must(t, r.Settle(t.Context()))
	write(t, dir+"/sub/a.gz", "a\n")
	r.until(got.has(2))
	must(t, os.Remove(dir+"/b")) // before any checkpoint knows that it was read
	write(t, dir+"/c", "c\n")
	r.until(got.has(3))
	r.stop()

	write(t, dir+"/d", "d\n")
	r = watch()
	r.until(got.has(4))
	r.stop()
	wantSame(t, got.all(), []string{"a", "b", "c", "d"})
}

// Hazard 35.
func TestWatchLeavesAHalfWrittenFile(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/old", "a\n")
	age(t, dir+"/old", 1)
	write(t, dir+"/new", "half a li")
	source := files.Source(dir, format.Lines(), files.Watch(time.Hour))
	defer func() { must(t, source.Close()) }()
	for range 2 { // as after a quick restart
		found, err := source.Splits(t.Context(), nil)
		if must(t, err); len(found) != 1 || found[0].ID != "old" {
			t.Fatalf("found %+v", found)
		}
	}
}

func TestWatchStopsAtAFileThatGrowsAndFollowGoesOn(t *testing.T) {
	in, checkpoints := filepath.Join(t.TempDir(), "in.txt"), buckettest.New(t).URL()
	write(t, in, "a\n")
	var got tally
	source, ended := files.Source(in, format.Lines(), files.Watch(poll)), make(chan struct{})
	read := source.Read
	source.Read = func(ctx context.Context, s runtime.Split[files.Position], feed *runtime.Feed[string, files.Position]) error {
		context.AfterFunc(ctx, func() { close(ended) })
		return read(ctx, s, feed)
	}
	r := live(t, checkpoints, source, memory.ToFunc(got.add))
	<-ended
	must(t, errors.Join(r.Settle(t.Context()), r.Checkpoint(t.Context())))
	appendTo(t, in, "b\n")
	wantChanged(t, r.wait(), "files.Follow")

	r = live(t, checkpoints, files.Source(in, format.Lines(), files.Follow(poll)), memory.ToFunc(got.add))
	r.until(got.has(2))
	appendTo(t, in, "c\n")
	r.until(got.has(3))
	r.stop()
	wantSame(t, got.all(), []string{"a", "b", "c"})
}

// Hazard 35.
func TestFollowAdvancesOnlyPastCompleteRecords(t *testing.T) {
	type row struct{ Text string }
	dir, checkpoints := t.TempDir(), buckettest.New(t).URL()
	var got tally
	follow := func() *running {
		sink := memory.ToFunc(func(ctx context.Context, r row) error { return got.add(ctx, r.Text) })
		return live(t, checkpoints, files.Source(dir, format.CSV[row](), files.Follow(poll)), sink)
	}
	long := strings.Repeat("x", 2<<20)
	write(t, dir+"/log.csv", "te")
	r := follow()
	appendTo(t, dir+"/log.csv", "xt\na\n\"b\n")
	r.until(got.has(1))
	appendTo(t, dir+"/log.csv", "b\"\n"+long)
	r.until(got.has(2))
	r.stop()

	r = follow()
	write(t, dir+"/new.csv.gz", "text\nc")
	r.until(got.has(3))
	appendTo(t, dir+"/log.csv", "y\n")
	r.until(got.has(4))
	must(t, os.Remove(dir+"/log.csv"))
	write(t, dir+"/next.csv", "text\nd\n")
	r.until(got.has(5))
	r.stop()
	if !slices.Equal(got.all(), []string{"a", "b\nb", "c", long + "y", "d"}) {
		t.Errorf("got %.20q", got.all())
	}
}

// Hazard 35.
func TestFollowStopsAtAFileThatIsTruncatedOrReplaced(t *testing.T) {
	for name, after := range map[string]string{"truncated": "a\n", "replaced by a longer one": "x\ny\nz\n"} {
		t.Run(name, func(t *testing.T) {
			in := filepath.Join(t.TempDir(), "in.txt")
			write(t, in, "a\nb\n")
			var got tally
			r := live(t, buckettest.New(t).URL(), files.Source(in, format.Lines(), files.Follow(poll)), memory.ToFunc(got.add))
			r.until(got.has(2))
			write(t, in, after)
			wantChanged(t, r.wait(), in)
			wantSame(t, got.all(), []string{"a", "b"})
		})
	}
}

func TestAFollowedTableReleasesTheStreamThatWaitsForIt(t *testing.T) {
	in := filepath.Join(t.TempDir(), "table")
	write(t, in, "row\n")
	var got tally
	job := newJob()
	table := runtime.Read(job, "table", files.Source(in, format.Lines(), files.Follow(poll)))
	events := runtime.After(runtime.Read(job, "events", memory.Slice([]string{"event"})), table)
	runtime.Write(events.Union(table), "out", memory.ToFunc(got.add))
	start(t, job).until(got.has(2))
}
