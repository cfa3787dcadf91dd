package cli_test

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir-stream/weir/cli"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/reporters/lineage"
	"github.com/weir-stream/weir/reporters/metrics"
	"github.com/weir-stream/weir/runtime"
)

// The developer's own settings must not steer a test, or its processes, to a real lineage server.
func init() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "OPENLINEAGE_") {
			os.Unsetenv(name)
		}
	}
}

// copyRecords runs a command whose job copies records, and returns its standard output.
func copyRecords(t *testing.T, records int, build func(*runtime.Job), each func(), args ...string) (string, error) {
	cmd := cli.Command("copy", func(job *runtime.Job) error {
		job.Configure(runtime.Logger(slog.New(slog.DiscardHandler)), runtime.Parallelism(1))
		runtime.Write(runtime.Read(job, "in", memory.Slice(make([]int, records))), "out", memory.ToFunc(func(context.Context, int) error { each(); return nil }))
		build(job)
		return nil
	})
	var stdout bytes.Buffer
	cmd.SetOut(&stdout)
	cmd.SetErr(io.Discard)
	cmd.SetArgs(append([]string{}, args...))
	err := cmd.ExecuteContext(t.Context())
	return stdout.String(), err
}

func asItIs(*runtime.Job) {}

func TestTraceRecordsFlag(t *testing.T) {
	for flag, want := range map[string][2]int{
		"--parallelism=1": {0, 0}, "--trace-records=0": {0, 0}, "--trace-records=1": {5000, 5000},
		"--trace-records": {8, 110}, // six standard deviations from 50
	} {
		out, err := copyRecords(t, 5000, asItIs, func() {}, flag, "--trace-reporter=json")
		if n := strings.Count(out, `{"span":"in","scope":"weir.runtime","traceId":`); err != nil || n < want[0] || n > want[1] {
			t.Errorf("%s: %d records were traced, want %d to %d (error: %v)", flag, n, want[0], want[1], err)
		}
	}
}

// announcer passes on the URL that a job logs.
type announcer struct{ url *string }

func (a announcer) Write(line []byte) (int, error) {
	if _, url, ok := strings.Cut(string(line), " url="); ok {
		*a.url = strings.TrimSpace(url)
	}
	return len(line), nil
}

func TestListenServesMetricsOnLoopbackWhileTheJobRuns(t *testing.T) {
	var url, page string
	var own prometheus.Counter
	_, err := copyRecords(t, 1, func(job *runtime.Job) {
		job.Configure(runtime.Logger(slog.New(slog.NewTextHandler(announcer{&url}, nil))))
		own = metrics.For(job, prometheus.DefaultRegisterer).NewCounter(prometheus.CounterOpts{Name: "own_total"})
		t.Cleanup(func() {
			prometheus.WrapRegistererWith(prometheus.Labels{"job_name": "copy"}, prometheus.DefaultRegisterer).Unregister(own)
		})
	}, func() {
		own.Inc()
		if response, err := http.Get(url); err == nil {
			defer response.Body.Close()
			text, _ := io.ReadAll(response.Body)
			page = string(text)
		}
	}, "--listen", "0")
	if err != nil || !strings.HasPrefix(url, "http://127.0.0.1:") {
		t.Fatalf("it served at %q, and ended with %v", url, err)
	}
	for _, want := range []string{`weir_records_in_total{job_name="copy",step="out"}`, `own_total{job_name="copy"} 1`, "weir_lineage_events_dropped_total 0", "go_goroutines"} {
		if !strings.Contains(page, "\n"+want) {
			t.Errorf("the page lacks %s:\n%s", want, page)
		}
	}
	again, err := net.Listen("tcp", strings.TrimSuffix(strings.TrimPrefix(url, "http://"), "/metrics"))
	if err != nil {
		t.Fatalf("the port is not free again: %v", err)
	}
	defer again.Close()
	_, err = copyRecords(t, 1, asItIs, func() { t.Error("the job ran") }, "--listen", again.Addr().String())
	if err == nil || !strings.Contains(err.Error(), "choose another port") {
		t.Errorf("a port that is taken gives %v", err)
	}
}

func TestLineageFollowsTheEnvironmentUnlessTheJobSaysOtherwise(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("OPENLINEAGE__TRANSPORT__TYPE", "file")
	t.Setenv("OPENLINEAGE__TRANSPORT__LOG_FILE_PATH", filepath.Join(dir, "environment"))
	for _, build := range []func(*runtime.Job){asItIs, func(job *runtime.Job) { job.Configure(lineage.Emit(lineage.File(filepath.Join(dir, "own")))) }} {
		if _, err := copyRecords(t, 1, build, func() {}); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"environment", "own"} {
		if events, err := os.ReadFile(filepath.Join(dir, name)); bytes.Count(events, []byte(`"COMPLETE"`)) != 1 {
			t.Errorf("%s should hold one run: %v\n%s", name, err, events)
		}
	}
}
