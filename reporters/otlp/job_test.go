package otlp_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/reporters/otlp"
	"github.com/weir-stream/weir/runtime"
)

// runAndStop has a keyed job take one record, and then its last checkpoint.
func runAndStop(t *testing.T, location string) {
	t.Helper()
	job := runtime.NewJob("sums", runtime.Checkpoints(location, time.Hour),
		runtime.TraceReporters(otlp.New()), runtime.Logger(slog.New(slog.DiscardHandler)))
	numbers := make(chan int, 1)
	numbers <- 1
	keyed := operators.KeyBy(runtime.Read(job, "numbers", memory.Channel(numbers)), func(int) string { return "all" })
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	runtime.Write(operators.Reduce(keyed, "sum", func(a, b int) int { return a + b }), "stop", memory.ToFunc(func(context.Context, int) error {
		stop()
		return nil
	}))
	if err := job.Run(ctx); err != nil {
		t.Fatal(err)
	}
}

func TestAJobsCheckpointAndRestoreReachTheCollector(t *testing.T) {
	for _, sampler := range []string{"parentbased_always_on", "always_off"} {
		t.Run(sampler, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, protocol string) {
				t.Setenv("OTEL_TRACES_SAMPLER", sampler)
				c, location := startCollector(t, protocol, nil), t.TempDir()

				runAndStop(t, location)
				taken := c.only(t, "Checkpoint")
				runAndStop(t, location)
				starts := c.named("JobInitialization")
				if len(starts) != 2 {
					t.Fatalf("two runs gave %d JobInitialization spans", len(starts))
				}

				for status, s := range map[string]received{"checkpointStatus": taken, "initializationStatus": starts[1]} {
					if got := lookup(s.Attributes, status).GetStringValue(); got != "COMPLETED" {
						t.Errorf("%s = %q", status, got)
					}
					if service := lookup(s.resource, "service.name").GetStringValue(); service != "sums" || s.scope != checkpoint.Scope {
						t.Errorf("%s has service %q and scope %q", s.Name, service, s.scope)
					}
					if s.EndTimeUnixNano <= s.StartTimeUnixNano {
						t.Errorf("%s took no time", s.Name)
					}
				}
				for _, key := range []string{"checkpointId", "fullSize"} {
					saved, restored := lookup(taken.Attributes, key).GetIntValue(), lookup(starts[1].Attributes, key).GetIntValue()
					if saved <= 0 || restored != saved {
						t.Errorf("%s is %d in the checkpoint and %d in its restore", key, saved, restored)
					}
				}
			})
		})
	}
}
