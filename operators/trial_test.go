package operators_test

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/weirtest"
)

var trialCount = flag.Int("trials", 4, "how many seeds each operator is compared with its model on")

// A datum is a record of the tests. Its slice shows values that share memory.
type datum struct {
	Key, ID int
	At      int64
	Tags    []int
}

func (d datum) key() int        { return d.Key }
func (d datum) time() time.Time { return time.UnixMilli(d.At) }

// An arrival is a record as a model sees it.
type arrival struct {
	datum
	input     int
	watermark int64 // of the step, if the test sets it; otherwise no record is late
	own       int64 // the watermark of its input alone
	now       int64
}

func (a arrival) late() bool { return a.At <= a.watermark }

// A trial feeds a job random records, through random checkpoints, crashes and rescales.
//
// In a lockstep trial the test moves the watermark, and waits between inputs, so
// that a model knows which records are late and how the inputs interleave. In the
// others, records move the watermark, inputs race, and the job also fails by itself.
type trial struct {
	*weirtest.Harness
	*rand.Rand
	t        *testing.T
	lockstep bool
	inputs   []*weirtest.Input[datum]
	outputs  map[string]*weirtest.Output[string]
	arrivals []arrival
	written  atomic.Int64
}

const trialDisorder = 40 // milliseconds

var errTrial = errors.New("injected failure")

func eachTrial(t *testing.T, test func(*trial)) {
	for seed := range *trialCount {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			tr := &trial{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), t: t, lockstep: seed%2 == 0, outputs: map[string]*weirtest.Output[string]{}}
			options := []runtime.Option{runtime.Parallelism(1 + tr.IntN(3)), runtime.Memory(1 << 20), runtime.Logger(slog.New(slog.DiscardHandler))}
			if seed%4 != 0 {
				options = append(options, runtime.CheckpointInterval(time.Millisecond), runtime.CheckpointMode(runtime.Unaligned))
			}
			if !tr.lockstep {
				options = append(options, runtime.Restarts(runtime.FixedDelay(1000, 0)))
			}
			tr.Harness = weirtest.New(t, options...)
			test(tr)
		})
	}
}

func (tr *trial) read(job *runtime.Job, input int) runtime.Stream[datum] {
	if input == len(tr.inputs) {
		tr.inputs = append(tr.inputs, weirtest.NewInput[datum](tr.Harness))
	}
	disorder := trialDisorder * time.Millisecond
	if tr.lockstep {
		disorder = time.Hour
	}
	return runtime.Read(job, fmt.Sprint("input ", input), tr.inputs[input].Source(), runtime.EventTime(datum.time, disorder))
}

func (tr *trial) keyed(job *runtime.Job, input int) operators.Keyed[int, datum] {
	return operators.KeyBy(tr.read(job, input), datum.key)
}

func (tr *trial) output(name string) *weirtest.Output[string] {
	if tr.outputs[name] == nil {
		tr.outputs[name] = weirtest.NewOutput[string](tr.Harness)
	}
	return tr.outputs[name]
}

func stamped(v any, at int64) string { return fmt.Sprintf("%v at %d", v, at) }

// observe writes each record as text with its event time, slowly enough for checkpoints to overtake some.
func observe[T any](tr *trial, name string, stream runtime.Stream[T]) {
	runtime.Write(operators.FlatMap(stream, "observe "+name, func(c *operators.Collector[string], v T) error {
		c.Emit(stamped(v, c.Time().UnixMilli()))
		// Failures grow rarer, so that any job gets through.
		if n := tr.written.Add(1); !tr.lockstep && n > 30 && n&(n-1) == 0 {
			return errTrial
		} else if n%50 == 0 {
			time.Sleep(100 * time.Microsecond)
		}
		return nil
	}), name, tr.output(name).Sink())
}

// onTime fails the job at a record that its watermark has passed.
func onTime[T any](stream runtime.Stream[T]) runtime.Stream[T] {
	return operators.FlatMap(stream, "on time", func(c *operators.Collector[T], v T) error {
		if c.Emit(v); !c.Time().After(c.Watermark()) {
			return runtime.Permanent(fmt.Errorf("a record of %v follows the watermark %v", c.Time(), c.Watermark()))
		}
		return nil
	})
}

// play runs the job to its end. Event time starts before the epoch.
func (tr *trial) play(build func(*runtime.Job)) {
	tr.Start(build)
	front, keys := int64(-100), 2+tr.IntN(12)
	watermarks := slices.Repeat([]int64{-time.Minute.Milliseconds()}, len(tr.inputs))
	for range 14 {
		input := tr.IntN(len(tr.inputs))
		batch := make([]datum, 1+tr.IntN(60))
		for i := range batch {
			front += tr.Int64N(2)
			batch[i] = datum{tr.IntN(keys), len(tr.arrivals), front - tr.Int64N(trialDisorder+1), []int{tr.IntN(50)}}
			tr.arrivals = append(tr.arrivals, arrival{batch[i], input, slices.Min(watermarks), watermarks[input], tr.Now().UnixMilli()})
		}
		tr.inputs[input].Queue(batch...)
		tr.disturb()
		if tr.lockstep {
			tr.Settle()
			input = tr.IntN(len(tr.inputs))
			watermarks[input] = max(watermarks[input], front-tr.Int64N(trialDisorder))
			tr.inputs[input].Advance(time.UnixMilli(watermarks[input]))
		}
	}
	tr.End()
}

func (tr *trial) disturb() {
	switch tr.IntN(10) {
	case 0:
		tr.Checkpoint()
	case 1:
		tr.Settle()
		fallthrough
	case 2:
		tr.Crash()
		tr.Restore(runtime.Parallelism(1 + tr.IntN(4)))
	case 3:
		tr.Settle()
		tr.Rescale(1 + tr.IntN(4))
	case 4, 5:
		// The clock does not go back in a replay, so nothing may be left to replay.
		tr.Settle()
		tr.Checkpoint()
		tr.AdvanceClock(time.Duration(1+tr.IntN(3)) * time.Second)
	}
}

// want compares an output with its model, in any order.
func (tr *trial) want(name string, model []string) {
	tr.t.Helper()
	got := tr.outputs[name].Committed()
	slices.Sort(got)
	slices.Sort(model)
	if !slices.Equal(got, model) {
		tr.t.Errorf("output %q differs from the model (-model +got):\n%.2000s", name, cmp.Diff(model, got))
	}
	if len(model) == 0 && name == "out" {
		tr.t.Error("the model has no output, so the trial shows nothing")
	}
}

// wantLate checks that an output has just the records of an input that the watermark had passed.
func (tr *trial) wantLate(name string, input int) {
	tr.t.Helper()
	var model []string
	for _, a := range tr.arrivals {
		if a.input == input && a.late() {
			model = append(model, stamped(a.datum, a.At))
		}
	}
	tr.want(name, model)
}

// timely returns the records of an input that are not late.
func (tr *trial) timely(input int) []arrival {
	return slices.DeleteFunc(slices.Clone(tr.arrivals), func(a arrival) bool { return a.input != input || a.late() })
}

// A bench is a harness with one input, whose watermark only Advance moves, and one output.
type bench[O any] struct {
	*weirtest.Harness
	in  *weirtest.Input[datum]
	out *weirtest.Output[O]
}

func startBench[O any](t testing.TB, build func(runtime.Stream[datum]) runtime.Stream[O], options ...runtime.Option) bench[O] {
	t.Helper()
	b := newBench[O](t, options...)
	b.upgrade(build)
	return b
}

func newBench[O any](t testing.TB, options ...runtime.Option) bench[O] {
	h := weirtest.New(t, append([]runtime.Option{runtime.LateRecords(runtime.Stop())}, options...)...)
	return bench[O]{h, weirtest.NewInput[datum](h), weirtest.NewOutput[O](h)}
}

func (b bench[O]) upgrade(build func(runtime.Stream[datum]) runtime.Stream[O]) {
	b.Upgrade(func(job *runtime.Job) {
		runtime.Write(build(runtime.Read(job, "in", b.in.Source(), runtime.EventTime(datum.time, time.Hour))), "out", b.out.Sink())
	})
}

func byKey(stream runtime.Stream[datum]) operators.Keyed[int, datum] {
	return operators.KeyBy(stream, datum.key)
}
