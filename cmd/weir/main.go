// Weir runs the example jobs, the demo and the benchmarks, and operates any job.
//
//	weir demo
//	weir run wordcount --input PATH --output DIR
//	weir help
package main

import (
	"errors"
	"fmt"
	goruntime "runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/weir-stream/weir/cli"
)

func main() {
	root := &cobra.Command{
		Use:   "weir",
		Short: "Stateful stream processing in one process, exactly once through any crash",
	}
	root.AddCommand(benchCommand(), checkpointsCommand(), demoCommand(), explainCommand(), runCommand(), snapshotCommand(), stateCommand(), stopCommand(), versionCommand())
	cli.Main(root)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			info, ok := debug.ReadBuildInfo()
			if !ok {
				return errors.New("this build has no version (build it as a Go module)")
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "weir %s %s %s/%s\n", info.Main.Version, info.GoVersion, goruntime.GOOS, goruntime.GOARCH)
			return err
		},
	}
}
