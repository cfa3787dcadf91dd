package cli_test

import (
	"time"

	"github.com/weir-stream/weir/cli"
	"github.com/weir-stream/weir/connectors/files"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

// The whole main function of a job with one flag of its own.
func Example() {
	var least int
	cmd := cli.Command("long-lines", func(job *runtime.Job) error {
		job.Configure(runtime.Checkpoints("checkpoints", 5*time.Second)) // unless flags say otherwise
		lines := runtime.Read(job, "lines", files.Source("in", format.Lines()))
		long := operators.Filter(lines, "long", func(line string) bool { return len(line) >= least })
		runtime.Write(long, "out", files.Sink("out", format.Lines()))
		return nil
	})
	cmd.Flags().IntVar(&least, "least", 80, "keep lines of `N` bytes or more")
	cli.Main(cmd)
}
