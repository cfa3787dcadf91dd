//go:build unix

package cli_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/weir-stream/weir/cli"
	"github.com/weir-stream/weir/connectors/files"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
	"github.com/weir-stream/weir/traces"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"shout": shout}) }

// shout is a user's program. It follows the files in a folder, and --fault gives it a bug.
func shout() {
	var fault string
	own := traces.ReporterFunc(func(s traces.Span) { fmt.Println("own reporter:", s.Name) })
	cmd := cli.Command("shout", func(job *runtime.Job) error {
		job.Configure(runtime.Checkpoints("saved", 20*time.Millisecond), runtime.Parallelism(3), runtime.Memory(32<<20),
			runtime.CheckpointMode(runtime.Aligned), runtime.StateDir("local"), runtime.NoRestarts())
		lines := runtime.Read(job, "lines", files.Source("in", format.Lines(), files.Follow(10*time.Millisecond)))
		if err := addFault(lines, fault); err != nil {
			return err
		}
		loud := operators.Map(lines, "upper", func(line string) (string, error) { return strings.ToUpper(line), nil })
		runtime.Write(loud, "out", files.Sink("out", format.Lines()))
		return nil
	}, cli.Reporter("own", own))
	cmd.Flags().StringVar(&fault, "fault", "", "the bug to have")
	cli.Main(cmd)
}

func addFault(lines runtime.Stream[string], fault string) error {
	switch fault {
	case "build":
		return fmt.Errorf("read settings: %w", os.ErrNotExist)
	case "duplicate":
		operators.Filter(lines, "upper", func(string) bool { return true })
	case "unencodable":
		type waiter struct{ Done chan bool }
		operators.Process(operators.KeyBy(lines, strings.ToLower), "wait",
			func(*operators.Context[string, string], string) error { return nil }, statebackend.Value[waiter]("waiters"))
	case "panic":
		operators.Filter(lines, "index", hasTenthLetter)
	case "hang":
		operators.Filter(lines, "hang", func(string) bool {
			fmt.Fprintln(os.Stderr, "hanging")
			<-context.Background().Done()
			return true
		})
	}
	return nil
}

func hasTenthLetter(line string) bool { return line[9] != ' ' }

func TestAFilesOnlyJobLinksNoClient(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(out), "connectors/files\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for _, client := range []string{"franz-go", "aws-sdk", "cloud.google.com", "azure-sdk", "otel/exporters"} {
		if strings.Contains(string(out), client) {
			t.Errorf("package cli links %s", client)
		}
	}
}
