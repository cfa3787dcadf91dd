package memory_test

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errInjected = errors.New("injected")

func newJob(options ...runtime.Option) *runtime.Job {
	job := runtime.NewJob("test", runtime.Logger(slog.New(slog.DiscardHandler)), runtime.Parallelism(2),
		runtime.Memory(16<<20), runtime.Restarts(runtime.FixedDelay(10, 0)))
	job.Configure(options...)
	return job
}

// checkpoints returns a new location, at which a job takes one when it is asked to, stops or ends.
func checkpoints(t *testing.T) runtime.Option {
	return runtime.Checkpoints(buckettest.New(t).URL(), time.Hour)
}

func upTo(n int) []int {
	values := make([]int, n)
	for i := range values {
		values[i] = i
	}
	return values
}

// failOnce fails at the first record that equals at.
func failOnce(numbers runtime.Stream[int], at int) runtime.Stream[int] {
	failed := false
	return operators.Map(numbers, "fail", func(n int) (int, error) {
		if n == at && !failed {
			failed = true
			return n, errInjected
		}
		return n, nil
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}

func want(t *testing.T, got, want []int) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %d records, want %d; they start %v and %v", len(got), len(want), got[:min(len(got), 20)], want[:min(len(want), 20)])
	}
}
