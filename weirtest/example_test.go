package weirtest_test

import (
	"fmt"
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
	"github.com/weir-stream/weir/weirtest"
)

func Example() {
	t := &fakeT{} // a test has its own
	defer t.cleanUp()

	// The job reports a device that has been silent for a minute.
	deadline := statebackend.Value[time.Time]("deadline")
	silence := operators.ProcessingTimer("silence", func(c *operators.Context[string, string], at time.Time) error {
		if due, _ := deadline.Get(c); due.Equal(at) {
			deadline.Clear(c)
			c.Emit(c.Key() + " is silent")
		}
		return nil
	})
	watch := func(c *operators.Context[string, string], _ string) error {
		deadline.Set(c, c.Now().Add(time.Minute))
		silence.Set(c, c.Now().Add(time.Minute))
		return nil
	}

	h := weirtest.New(t)
	pings, alerts := weirtest.NewInput[string](h), weirtest.NewOutput[string](h)
	h.Start(func(job *runtime.Job) {
		devices := operators.KeyBy(runtime.Read(job, "pings", pings.Source()), func(device string) string { return device })
		runtime.Write(operators.Process(devices, "watch", watch, deadline, silence), "alerts", alerts.Sink())
	})

	pings.Send("boiler", "pump")
	h.AdvanceClock(30 * time.Second)
	pings.Send("pump")
	h.Checkpoint()
	h.Crash()
	h.Restore(runtime.Parallelism(3))
	h.AdvanceClock(30 * time.Second)
	fmt.Println(alerts.Take())

	due, _ := weirtest.Value(h, "watch", "pump", deadline)
	fmt.Println(due.Sub(h.Now()))
	// Output:
	// [boiler is silent]
	// 30s
}
