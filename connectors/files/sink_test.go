package files_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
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

func writeAll[T any](t *testing.T, records []T, sink runtime.Sink[T], timing ...runtime.Timing[T]) error {
	job := newJob(onRequest(buckettest.New(t).URL()), runtime.Parallelism(1))
	runtime.Write(runtime.Read(job, "in", memory.Slice(records), timing...), "out", sink)
	return job.Run(t.Context())
}

// A pipe is a running job that writes what it is sent.
type pipe[T any] struct {
	*running
	in   chan T
	sent int64
}

func startPipe[T any](t *testing.T, sink runtime.Sink[T]) *pipe[T] {
	job, in := newJob(runtime.Checkpoints(buckettest.New(t).URL(), poll), runtime.Parallelism(1)), make(chan T)
	runtime.Write(runtime.Read(job, "in", memory.Channel(in)), "out", sink)
	return &pipe[T]{running: start(t, job), in: in}
}

func (p *pipe[T]) send(records ...T) {
	p.t.Helper()
	for _, r := range records {
		p.in <- r
	}
	p.sent += int64(len(records))
	p.until(func() bool {
		must(p.t, p.Settle(p.t.Context()))
		return p.Status().Steps[1].In == p.sent
	})
}

// commit sends each record in a checkpoint of its own.
func (p *pipe[T]) commit(records ...T) {
	p.t.Helper()
	for _, r := range records {
		p.send(r)
		p.awaitCheckpoint()
	}
}

// contents returns each visible file's folder and lines, in name order.
func contents(t *testing.T, dir string) (all []string) {
	t.Helper()
	for _, name := range visible(t, dir) {
		lines, err := readAll(t, filepath.Join(dir, name), format.Lines())
		must(t, err)
		all = append(all, path.Dir(name)+": "+strings.Join(lines, " "))
	}
	return all
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	if got := contents(t, dir); !slices.Equal(got, want) {
		t.Fatalf("files are %.80q, want %.80q", got, want)
	}
}

func initial(s string) string { return s[:1] }

func TestEveryCheckpointPublishesAndNoFileIsEmpty(t *testing.T) {
	out := t.TempDir()
	p := startPipe(t, files.Sink(out, format.Lines()))
	p.awaitCheckpoint()
	wantFiles(t, out)
	p.commit("a", "b")
	wantFiles(t, out, ".: a", ".: b")
	p.stop()
	wantFiles(t, out, ".: a", ".: b")
}

func TestRollWaitsForSizeOrAStop(t *testing.T) {
	for name, tc := range map[string]struct {
		options    []files.SinkOption
		full, last []string
	}{
		"one folder":   {nil, []string{".: a1 b1 a2"}, []string{".: a1 b1 a2", ".: a3 a4"}},
		"many folders": {[]files.SinkOption{files.FolderByKey(initial)}, []string{"a: a1 a2", "b: b1"}, []string{"a: a1 a2", "a: a3 a4", "b: b1"}},
	} {
		t.Run(name, func(t *testing.T) {
			out := t.TempDir()
			p := startPipe(t, files.Sink(out, format.Lines(), append(tc.options, files.Roll(9, time.Hour))...))
			p.commit("a1", "b1")
			wantFiles(t, out)
			p.commit("a2", "a3", "a4")
			wantFiles(t, out, tc.full...)
			p.stop()
			wantFiles(t, out, tc.last...)
		})
	}
}

func TestRollPublishesAQuietStreamByAge(t *testing.T) {
	out := t.TempDir()
	p := startPipe(t, files.Sink(out, format.Lines(), files.Roll(1<<30, 30*time.Millisecond)))
	p.in <- "a"
	p.until(func() bool { return len(visible(t, out)) > 0 })
	wantFiles(t, out, ".: a")
}

func TestOnlyALongRecordMakesAFileOverItsSize(t *testing.T) {
	for folder, options := range map[string][]files.SinkOption{".": nil, "a": {files.FolderByKey(initial)}} {
		out := t.TempDir()
		must(t, writeAll(t, strings.Fields("a1 a2 a3 a-long-record a4 a5"), files.Sink(out, format.Lines(), append(options, files.Roll(7, 0))...)))
		wantFiles(t, out, folder+": a1 a2", folder+": a3", folder+": a-long-record", folder+": a4 a5")
	}
}

type order struct {
	City string `json:"city"`
}

func TestAFileHasOneHeaderAndOneCompression(t *testing.T) {
	for _, compression := range []format.Compression{format.Uncompressed, format.Gzip, format.Zstd} {
		for folder, option := range map[string]files.SinkOption{".": files.Roll(1<<20, time.Hour), "all": files.FolderByKey(func(order) string { return "all" })} {
			t.Run(folder+string(compression), func(t *testing.T) {
				out := t.TempDir()
				p := startPipe(t,
					files.Sink(out, format.CSV[order](format.ForSpreadsheets()), files.Roll(1<<20, time.Hour), files.Compress(compression), option))
				p.commit(order{"Oslo"}, order{"=1+1"}, order{"Lima"})
				p.stop()
				wantFiles(t, out, folder+": city Oslo '=1+1 Lima")
				if name := visible(t, out)[0]; !strings.HasSuffix(name, ".csv"+string(compression)) {
					t.Errorf("the file is %s", name)
				}
			})
		}
	}
}

func TestALargeSegmentIsLinkedNotCopied(t *testing.T) {
	out, lines := t.TempDir(), numbered("%01000d", 1100)
	job := newJob(onRequest(out + "/_checkpoints"))
	runtime.Write(runtime.Read(job, "in", memory.Slice(lines)), "out", files.Sink(out, format.Lines()))
	must(t, job.Run(t.Context()))
	wantFiles(t, out, ".: "+strings.Join(lines, " "))
	published, err := os.Stat(filepath.Join(out, visible(t, out)[0]))
	must(t, err)
	if !slices.ContainsFunc(visible(t, out+"/_checkpoints"), func(name string) bool {
		staged, err := os.Stat(filepath.Join(out, "_checkpoints", name))
		return err == nil && os.SameFile(staged, published)
	}) {
		t.Error("no stored segment is the published file")
	}
}

func TestFoldersNestByEventTimeAndKey(t *testing.T) {
	out := t.TempDir()
	at := func(s string) time.Time {
		at, _ := time.Parse(time.RFC3339, s[1:])
		return at
	}
	a, b, c, d := "a2024-03-25T23:59:59.999Z", "a2024-03-26T01:00:00+02:00", "b2024-03-26T00:00:00Z", "a1969-12-31T23:59:59.5Z"
	must(t, writeAll(t, []string{a, c, b, d}, files.Sink(out, format.Lines(), files.FolderByTime("day=2006-01-02/15"), files.FolderByKey(initial)), runtime.EventTime(at, 0)))
	wantFiles(t, out, "day=1969-12-31/23/a: "+d, "day=2024-03-25/23/a: "+a+" "+b, "day=2024-03-26/00/b: "+c)

	wantError(t, writeAll(t, []string{a}, files.Sink(t.TempDir(), format.Lines(), files.FolderByTime("2006"))), "runtime.EventTime")
}

func TestAKeyIsOneVisibleFolderInsideTheOutput(t *testing.T) {
	long := strings.Repeat("é", 200)
	folders := map[string]string{
		"Oslo": "Oslo", "city=東京": "city=東京", "a@b.c": "a@b.c",
		"": "%", "%": "%25", ".": "%2E", "..": "%2E%2E", "../up": "%2E.%2Fup", "/etc": "%2Fetc", `C:\x`: "C%3A%5Cx",
		"_checkpoints": "%5Fcheckpoints", "a b\n\x00\xff": "a%20b%0A%00%FF", "a__0x": "a_%5F0x", "nul.txt": "%6Eul.txt", "COM1": "%43OM1",
		long + "1": "", long + "2": "",
	}
	var keys []string
	for key := range folders {
		keys = append(keys, key)
	}
	numbers := make([]int, len(keys))
	for i := range numbers {
		numbers[i] = i
	}
	dir := t.TempDir()
	must(t, writeAll(t, numbers, files.Sink(dir+"/out", format.JSON[int](), files.FolderByKey(func(i int) string { return keys[i] }))))
	got := contents(t, dir)
	for i, key := range keys {
		want := fmt.Sprintf("out/%s: %d", folders[key], i)
		if !slices.ContainsFunc(got, func(f string) bool {
			return f == want || folders[key] == "" && strings.HasPrefix(f, "out/éé") && strings.HasSuffix(f, fmt.Sprint(": ", i))
		}) {
			t.Errorf("key %q: no file %q in %q", key, want, got)
		}
	}
}

func TestManyFoldersMakeFewSegmentsAndOneFileEach(t *testing.T) {
	const folders = 500
	store, records := buckettest.New(t), numbered("%0250d", 40*folders)
	sink, segments := files.Sink(store.URL(), format.Lines(), files.FolderByKey(func(s string) string { return s[247:249] + string('0'+s[249]%5) })), 0
	group := sink.Group
	sink.Group = func(all []runtime.Segment, now time.Time, last bool) [][]runtime.Segment {
		segments = len(all)
		return group(all, now, last)
	}
	must(t, writeAll(t, records, sink))
	if written := len(store.Keys("")); written != folders || segments != 2 {
		t.Errorf("%d files from %d segments, want %d from 2", written, segments, folders)
	}
	got, err := readAll(t, store.URL(), format.Lines())
	must(t, err)
	wantSame(t, got, records)
}

func TestAMistakenSinkRefusesTheStart(t *testing.T) {
	dir, broken := t.TempDir(), buckettest.New(t)
	write(t, dir+"/file", "")
	broken.Intercept(func(context.Context, buckettest.Op) buckettest.Fault { return buckettest.FailBefore })
	csv := format.CSV[order](format.ForPrograms())
	for name, tc := range map[string]struct {
		sink runtime.Sink[order]
		want string
	}{
		"output is a file":       {files.Sink(dir+"/file", csv), "file cannot be written"},
		"output is below a file": {files.Sink(dir+"/file/out", csv), "out cannot be written"},
		"store refuses":          {files.Sink(broken.URL(), csv), "cannot be written"},
		"no location":            {files.Sink("", csv), "it is empty"},
		"CSV for nobody":         {files.Sink(dir, format.CSV[order]()), "ForSpreadsheets"},
		"no size":                {files.Sink(dir, csv, files.Roll(0, time.Second)), "files.Roll"},
		"unknown compression":    {files.Sink(dir, csv, files.Compress(".xz")), "unknown compression"},
		"key of another type":    {files.Sink(dir, csv, files.FolderByKey(initial)), "func(files_test.order) string"},
		"no key function":        {files.Sink(dir, csv, files.FolderByKey[order](nil)), "files.FolderByKey"},
		"layout that leaves":     {files.Sink(dir, csv, files.FolderByTime("../2006")), "inside the output"},
		"layout that hides":      {files.Sink(dir, csv, files.FolderByTime("2006/_01")), "visible"},
		"layout of strftime":     {files.Sink(dir, csv, files.FolderByTime("%Y-%m-%d")), "2006-01-02"},
	} {
		t.Run(name, func(t *testing.T) {
			checkpoints := filepath.Join(t.TempDir(), "checkpoints")
			job := newJob(onRequest(checkpoints))
			runtime.Write(runtime.Read(job, "in", memory.Slice([]order{{}})), "out", tc.sink)
			wantError(t, job.Run(t.Context()), tc.want)
			if _, err := os.Stat(checkpoints); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("the checkpoint location was touched: %v", err)
			}
		})
	}
}

func TestARecordThatWouldNotReadBackStopsTheJob(t *testing.T) {
	out := t.TempDir()
	wantError(t, writeAll(t, []string{"a", "two\nlines"}, files.Sink(out, format.Lines())), "write a record")
	wantFiles(t, out)
}

func TestAFreshJobDoesNotDoubleAnothersOutput(t *testing.T) {
	for folder, options := range map[string][]files.SinkOption{".": nil, "a": {files.FolderByKey(initial)}} {
		out := t.TempDir()
		write(t, out+"/part-of-my-notes.txt", "mine")
		must(t, writeAll(t, []string{"a1"}, files.Sink(out+"/_rejected", format.Lines())))
		must(t, writeAll(t, []string{"a1"}, files.Sink(out, format.Lines(), options...)))
		wantError(t, writeAll(t, []string{"a1"}, files.Sink(out, format.Lines(), options...)), "already holds", "files.Shared")
		must(t, writeAll(t, []string{"a2"}, files.Sink(out, format.Lines(), append(options, files.Shared())...)))
		wantSame(t, contents(t, out), []string{".: mine", folder + ": a1", folder + ": a2"})
	}
}
