package format_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weir-stream/weir/format"
)

const smallLimit = 90

// A sample is a random file of good, bad, blank and oversized records.
type sample struct {
	*rand.Rand
	csv, jsonl string
	items      []item // the good records
}

func forSamples(t *testing.T, n uint64, check func(*testing.T, sample)) {
	for seed := range n {
		s := sample{Rand: rand.New(rand.NewPCG(seed, 0)), csv: "Report\n\nid;name\n"}
		for id := range int64(s.IntN(12)) {
			name := []string{"a", "Zoë", `say "hi"`, "x;y", "\u0a0a"}[s.IntN(5)]
			switch s.IntN(8) {
			case 0:
				s.csv, s.jsonl = s.csv+"\n", s.jsonl+"\n"
				continue
			case 1:
				s.csv, s.jsonl = s.csv+"bad;\"two\nlines\"\n", s.jsonl+"bad\n"
				continue
			case 2:
				name = strings.Repeat("7;\"x\n", smallLimit/4+s.IntN(1500))
			default:
				s.items = append(s.items, item{id, name})
			}
			s.csv += fmt.Sprintf("%d;\"%s\"\n", id, strings.ReplaceAll(name, `"`, `""`))
			s.jsonl += write(t, format.JSON[item](), item{id, name})
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { check(t, s) })
	}
}

// forFormats passes the sample in each format.
func (s sample) forFormats(check func(f format.Format[item], content string)) {
	check(format.JSON[item]().MaxRecordSize(smallLimit), s.jsonl)
	check(format.CSV[item]().MaxRecordSize(smallLimit), s.csv)
}

// checkResuming reads file again from every position that whole passed.
func checkResuming[T any](t *testing.T, f format.Format[T], file format.File, whole reading[T]) {
	t.Helper()
	for i, from := range append(slices.Clone(whole.after), whole.end) {
		file.From = from
		rest, want := read(f, file), whole.steps[min(i+1, len(whole.steps)):]
		if rest.err != nil || !slices.Equal(rest.steps, want) || rest.end != whole.end {
			t.Fatalf("from %+v: %q to %+v, %v\nwant %q to %+v", from, rest.steps, rest.end, rest.err, want, whole.end)
		}
	}
}

// checkRanges reads content in the ranges that cuts make.
func checkRanges[T any](t *testing.T, f format.Format[T], content string, cuts ...int64) {
	t.Helper()
	slices.Sort(cuts)
	var steps []string
	file := fileOf("f", content)
	want := read(f, file).steps
	for _, end := range append(cuts, 0) {
		file.Start, file.End = file.End, end
		part := read(f, file)
		if part.err != nil {
			t.Fatal(part.err)
		}
		checkResuming(t, f, file, part)
		steps = append(steps, part.steps...)
	}
	if !slices.Equal(steps, want) {
		t.Fatalf("cut at %d: %q\nwant %q", cuts, steps, want)
	}
}

func TestResumingGivesTheSameRecords(t *testing.T) {
	forSamples(t, 90, func(t *testing.T, s sample) {
		s.forFormats(func(f format.Format[item], content string) {
			c := []format.Compression{format.Uncompressed, format.Uncompressed, format.Gzip, format.Zstd}[s.IntN(4)]
			file := fileOf("f"+string(c), compress(t, c, savings[s.IntN(len(savings))].save(content)))
			whole := read(f, file)
			wantValue(t, whole.records, whole.err, s.items)
			checkResuming(t, f, through(file, iotest.HalfReader), whole)
		})
	})
}

func TestRangesShareNoRecordAndMissNone(t *testing.T) {
	forSamples(t, 150, func(t *testing.T, s sample) {
		content := savings[s.IntN(4)].save(s.jsonl)
		var cuts []int64
		for range min(len(content), 6) {
			cuts = append(cuts, 1+s.Int64N(int64(len(content))))
		}
		checkRanges(t, format.JSON[item]().MaxRecordSize(smallLimit), content, cuts...)
	})
	const content = "\ufeffa\r\n\r\n\nmuch too long for the limit\nb\nlast"
	for i := range int64(len(content)) {
		for j := range i + 1 {
			checkRanges(t, format.Lines().MaxRecordSize(4), content, i+1, j+1)
		}
	}
}

func TestRangeInsideAHugeRecordStopsAtItsEnd(t *testing.T) {
	file := fileOf("f", strings.Repeat("x", 1<<20))
	file.Start, file.End = 100, 200
	if got := read(format.Lines().MaxRecordSize(50), file); got.err != nil || got.steps != nil || got.end.Offset > 300 {
		t.Errorf("read %q up to %+v: %v", got.steps, got.end, got.err)
	}
}

func TestOnlyPlainLinesAreSplittable(t *testing.T) {
	for _, tc := range []struct {
		f    format.Format[item]
		file format.File
		want bool
	}{
		{format.JSON[item](), fileOf("f", "\ufeff\n"), true},
		{format.JSON[item](), fileOf("f", "\xff\xfe\n\x00"), false},
		{format.JSON[item](), fileOf("f.gz", compress(t, format.Gzip, "\n")), false},
		{format.CSV[item](), fileOf("f", "id,name\n"), false},
	} {
		got, err := tc.f.Splittable(tc.file)
		wantValue(t, got, err, tc.want)
		tc.file.End = 1
		wantValue(t, read(tc.f, tc.file).err == nil, nil, tc.want)
	}
}

func TestFollowingAGrowingFileGivesTheSameRecords(t *testing.T) {
	forSamples(t, 90, func(t *testing.T, s sample) {
		s.forFormats(func(f format.Format[item], content string) {
			saving := savings[s.IntN(len(savings))]
			content = saving.save(content)
			var steps []string
			var from format.Position
			for size, follow := 0, true; follow; size = min(len(content), size+1+s.IntN(1+size/8)) {
				file := fileOf("f", content[:size])
				follow = size < len(content)
				file.From, file.Follow = from, follow || saving.name != "no final newline"
				got := read(f, file)
				if got.err != nil {
					t.Fatalf("%s at %d bytes: %v", saving.name, size, got.err)
				}
				steps, from = append(steps, got.steps...), got.end
			}
			wantValue(t, steps, nil, read(f, fileOf("f", content)).steps)
		})
	})
}

func TestFollowingReportsAWrongHeader(t *testing.T) {
	for _, content := range []string{"key,label\n1,a\n", "id,label\n", "1,a\n"} {
		file := fileOf("f", content)
		file.Follow = true
		wantError(t, read(format.CSV[item](), file).err, "header")
	}
}
