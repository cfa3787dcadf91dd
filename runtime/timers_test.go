package runtime_test

import (
	"slices"
	"testing"
	"time"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

func TestAProcessingTimerAtTheEndOfInputHasARealEventTime(t *testing.T) {
	job := newJob()
	seconds := runtime.Read(job, "seconds", memory.Slice([]int64{10, 30, 20}), runtime.EventTime(func(s int64) time.Time { return time.Unix(s, 0) }, time.Minute))
	timer := operators.ProcessingTimer("later", func(c *operators.Context[bool, int64], _ time.Time) error { c.Emit(c.Time().Unix()); return nil })
	var out []int64
	runtime.Write(operators.Process(operators.KeyBy(seconds, func(int64) bool { return true }), "wait", func(c *operators.Context[bool, int64], _ int64) error {
		timer.Set(c, later)
		return nil
	}, timer), "out", memory.ToSlice(&out))
	if err := job.Run(t.Context()); err != nil || !slices.Equal(out, []int64{30}) {
		t.Errorf("the timer's time was %v, %v; want that of the newest record", out, err)
	}
}
