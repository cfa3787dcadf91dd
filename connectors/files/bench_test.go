package files_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/connectors/files"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

func benchmarkSource(b *testing.B, location string, records int) {
	for b.Loop() {
		job := newJob(runtime.Parallelism(1), runtime.Checkpoints(b.TempDir(), time.Second))
		runtime.Write(runtime.Read(job, "in", files.Source(location, format.Lines())), "out", runtime.Sink[string]{
			Open: func(*runtime.SinkSubtask) (runtime.Writer[string], error) {
				return runtime.Writer[string]{Write: func(string) error { return nil }}, nil
			},
		})
		must(b, job.Run(b.Context()))
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*records), "ns/record")
}

func BenchmarkSourceLargeFile(b *testing.B) {
	const records = 5_000_000
	in := b.TempDir() + "/in"
	write(b, in, strings.Repeat("a line of forty bytes with its line end\n", records))
	benchmarkSource(b, in, records)
}

func BenchmarkSourceSmallFiles(b *testing.B) {
	const records = 10_000
	in := b.TempDir()
	for i := range records {
		must(b, os.WriteFile(fmt.Sprint(in, "/", i), []byte("one line\n"), 0o666))
	}
	benchmarkSource(b, in, records)
}

func BenchmarkSink(b *testing.B) {
	const rounds = 10_000
	lines := numbered("word%04d\t123456", 1000)
	for _, tc := range []struct {
		name    string
		options []files.SinkOption
	}{
		{"plain", nil},
		{"zstd", []files.SinkOption{files.Compress(format.Zstd)}},
		{"gzip", []files.SinkOption{files.Compress(format.Gzip)}},
		{"1000 folders", []files.SinkOption{files.FolderByKey(func(s string) string { return s[:8] })}},
	} {
		b.Run(tc.name, func(b *testing.B) {
			for b.Loop() {
				out := b.TempDir()
				job := newJob(runtime.Parallelism(1), runtime.Checkpoints(out+"/_checkpoints", time.Second))
				all := operators.FlatMap(runtime.Read(job, "in", memory.Slice(make([]int, rounds))), "lines", func(c *operators.Collector[string], _ int) error {
					for _, line := range lines {
						c.Emit(line)
					}
					return nil
				})
				runtime.Write(all, "out", files.Sink(out, format.Lines(), tc.options...))
				must(b, job.Run(b.Context()))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rounds*len(lines)), "ns/record")
		})
	}
}
