package files_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir-stream/weir/connectors/files"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

// Each file of this tree holds its own name.
var treeNames = []string{"a.log", "a.log.1", "b.txt", "d/c.log", "d/e/f.log", "d/.g.log", "d2/h.log", "_i/j.log", ".k/l.log", "m[1].txt"}

var selections = []struct{ name, location, want string }{
	{"a folder, without hidden names", "", "a.log a.log.1 b.txt d/c.log d/e/f.log d2/h.log m[1].txt"},
	{"a file, not its namesakes", "a.log", "a.log"},
	{"a folder, not its namesakes", "d", "d/c.log d/e/f.log"},
	{"a folder with a slash", "d/", "d/c.log d/e/f.log"},
	{"a hidden file by name", "d/.g.log", "d/.g.log"},
	{"a hidden folder by name", "_i", "_i/j.log"},
	{"a glob stays at its level", "*.log", "a.log"},
	{"a glob of folders reads all below", "d*", "d/c.log d/e/f.log d2/h.log"},
	{"a glob in the middle", "*/*.log", "d/c.log d2/h.log"},
	{"two stars are any depth", "**/*.log", "a.log d/c.log d/e/f.log d2/h.log"},
	{"a glob may ask for hidden names", "d/.*", "d/.g.log"},
	{"a name that looks like a glob", "m[1].txt", "m[1].txt"},
}

func testSelections(t *testing.T, locate func(string) string) {
	for _, tc := range selections {
		t.Run(tc.name, func(t *testing.T) {
			got, err := readAll(t, locate(tc.location), format.Lines())
			if must(t, err); !slices.Equal(got, strings.Fields(tc.want)) {
				t.Errorf("read %v, want %v", got, tc.want)
			}
		})
	}
}

func TestALocationSelectsFilesInNameOrder(t *testing.T) {
	dir, store := filepath.Join(t.TempDir(), "in[put]"), buckettest.New(t)
	for _, name := range treeNames {
		write(t, filepath.Join(dir, name), name)
		store.Write("in/"+name, []byte(name))
	}
	t.Run("disk", func(t *testing.T) { testSelections(t, func(s string) string { return dir + "/" + s }) })
	t.Run("bucket", func(t *testing.T) { testSelections(t, func(s string) string { return store.URL() + "/in/" + s }) })
}

func TestLinksAreFollowedButNotInCircles(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/elsewhere/a", "a")
	write(t, dir+"/in/b", "b")
	must(t, errors.Join(os.Symlink(dir+"/elsewhere", dir+"/in/link"), os.Symlink(dir+"/in", dir+"/in/loop")))
	got, err := readAll(t, dir+"/in", format.Lines())
	must(t, err)
	wantSame(t, got, []string{"a", "b"})

	must(t, os.Symlink(dir+"/gone", dir+"/in/dangling"))
	_, err = readAll(t, dir+"/in", format.Lines())
	wantError(t, err, "dangling is a link to nothing")
}

func TestAMistakenSourceRefusesTheStart(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/in/_hidden", "a")
	for _, tc := range []struct {
		name, location, want string
		options              []files.SourceOption
	}{
		{"missing", dir + "/nope", "nope: file does not exist (check the path)", nil},
		{"missing, though watched", dir + "/nope", "check the path", []files.SourceOption{files.Watch(poll)}},
		{"glob in a missing folder", dir + "/nope/*.txt", "check the path", nil},
		{"glob that matches nothing", dir + "/*.txt", "has no files", nil},
		{"only hidden files", dir + "/in", "names that start with . or _ are passed over", nil},
		{"empty prefix", buckettest.New(t).URL() + "/in", "has no files", nil},
		{"broken glob", dir + "/[a", "valid pattern", nil},
		{"no location", "", "it is empty", nil},
		{"unknown scheme", "nosuch://bucket/in", "unknown scheme", nil},
		{"device", os.DevNull, "pipe or a device", nil},
		{"no interval", dir, "positive duration", []files.SourceOption{files.Follow(0)}},
		{"negative range", dir, "files.RangeSize", []files.SourceOption{files.RangeSize(-1)}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			checkpoints := filepath.Join(t.TempDir(), "checkpoints")
			job := newJob(onRequest(checkpoints))
			runtime.Write(runtime.Read(job, "in", files.Source(tc.location, format.Lines(), tc.options...)), "out", memory.ToSlice(new([]string)))
			wantError(t, job.Run(t.Context()), tc.want)
			if _, err := os.Stat(checkpoints); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("the checkpoint location was touched: %v", err)
			}
		})
	}
	_, err := readAll(t, dir, format.CSV[int]())
	wantError(t, err, "struct")
}

func TestRangesShareNoLineAndMissNone(t *testing.T) {
	lines := numbered("line %d", 200)
	long := strings.Repeat("x", 3<<20)
	for _, tc := range []struct {
		name, file, content string
		want                []string
		ranges              int
	}{
		{"plain", "a", text(lines), lines, 16},
		{"no final line end", "a", strings.Join(lines, "\n"), lines, 16},
		{"CRLF and a mark", "a", "\xef\xbb\xbf" + strings.Join(lines, "\r\n"), lines, 16},
		{"blank lines", "a", strings.Repeat("\n", 200), make([]string, 200), 16},
		{"a line longer than many ranges", "a", "a\n" + long + "\nb\n", []string{"a", long, "b"}, 2},
		{"empty", "a", "", nil, 1},
		{"only a mark", "a", "\xef\xbb\xbf", nil, 1},
		{"UTF-16", "a", "\xff\xfe" + strings.Repeat("a\x00\n\x00", 50), slices.Repeat([]string{"a"}, 50), 1},
		{"gzip", "a.gz", text(lines), lines, 1},
		{"empty gzip", "a.gz", "", nil, 1},
		{"zstd", "a.zst", text(lines), lines, 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			in, checkpoints := filepath.Join(t.TempDir(), tc.file), buckettest.New(t).URL()
			write(t, in, tc.content)
			source := files.Source(in, format.Lines(), files.RangeSize(8))
			ranges, err := source.Splits(t.Context(), nil)
			if must(t, errors.Join(err, source.Close())); len(ranges) != tc.ranges {
				t.Errorf("%d ranges, want %d", len(ranges), tc.ranges)
			}
			var got []string
			for range 2 { // the second run checks the checksums
				job := newJob(onRequest(checkpoints))
				runtime.Write(runtime.Read(job, "in", source), "out", memory.ToSlice(&got))
				must(t, job.Run(t.Context()))
				wantSame(t, got, tc.want)
			}
		})
	}
}

func TestErrorsNameFileAndLine(t *testing.T) {
	in, lines := filepath.Join(t.TempDir(), "in.txt"), numbered("%d", 1000)
	write(t, in, text(lines))
	for _, line := range []int{1, 500, 1000} {
		job := newJob()
		checked := operators.Map(runtime.Read(job, "in", files.Source(in, format.Lines(), files.RangeSize(100))), "check", func(s string) (string, error) {
			if s == lines[line-1] {
				return s, errInjected
			}
			return s, nil
		})
		runtime.Write(checked, "out", memory.ToSlice(new([]string)))
		wantError(t, job.Run(t.Context()), fmt.Sprintf("at %s:%d: injected", in, line))
	}
}

func TestBadRecordsAreRejectedWithFileAndLine(t *testing.T) {
	in, lines := filepath.Join(t.TempDir(), "in.jsonl"), numbered("%d", 1000)
	lines[0], lines[600], lines[700], lines[999] = "one", "", strings.Repeat("7", 3<<20), "last"
	write(t, in, text(lines))
	var good []int
	var bad []runtime.BadRecord
	job := newJob()
	numbers := runtime.Read(job, "in", files.Source(in, format.JSON[int]().MaxRecordSize(10), files.RangeSize(100)))
	runtime.Write(numbers, "good", memory.ToSlice(&good))
	runtime.Write(runtime.BadRecordsOf(numbers), "bad", memory.ToSlice(&bad))
	must(t, job.Run(t.Context()))
	var got []string
	for _, b := range bad {
		got = append(got, fmt.Sprintf("%s %s", b.Position, b.Raw))
	}
	wantSame(t, got, []string{in + ":1 one", in + ":701 7777777777", in + ":1000 last"})
	if len(good) != 996 {
		t.Errorf("%d good records, want 996", len(good))
	}
}

func TestAFileThatCannotBeReadStopsTheJobAtOnce(t *testing.T) {
	type row struct{ City string }
	dir := t.TempDir()
	write(t, dir+"/whole.gz", "city\n"+text(numbered("c%d", 1000)))
	whole, err := os.ReadFile(dir + "/whole.gz")
	must(t, err)
	for name, tc := range map[string]struct{ content, want string }{
		"cut.csv.gz":    {string(whole[:len(whole)/2]), "cut short"},
		"plain.csv.gz":  {"city\nOslo, not gzip\n", "decompress"},
		"plain.csv.zst": {"city\nOslo, not zstd\n", "decompress"},
		"other.csv":     {"town\nOslo\n", `"City"`},
	} {
		t.Run(name, func(t *testing.T) {
			in := filepath.Join(dir, name)
			must(t, os.WriteFile(in, []byte(tc.content), 0o666))
			job := newJob(onRequest(buckettest.New(t).URL()), runtime.Restarts(runtime.FixedDelay(3, 0)))
			runtime.Write(runtime.Read(job, "in", files.Source(in, format.CSV[row]())), "out", memory.ToSlice(new([]row)))
			if wantError(t, job.Run(t.Context()), name, tc.want); job.Status().Restarts > 0 {
				t.Error("the job restarted")
			}
		})
	}
}
