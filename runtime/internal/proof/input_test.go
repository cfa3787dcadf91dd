package proof_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing/synctest"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// An input is named splits that grow as a test goes on, and can be read again.
type input[T any] struct {
	mu      sync.Mutex
	splits  map[string][]T
	ended   map[string]bool
	changed chan struct{}
}

func newInput[T any](splits ...string) *input[T] {
	in := &input[T]{splits: map[string][]T{}, ended: map[string]bool{}, changed: make(chan struct{})}
	for _, split := range splits {
		in.splits[split] = nil
	}
	return in
}

func (in *input[T]) change(do func()) *input[T] {
	in.mu.Lock()
	defer in.mu.Unlock()
	do()
	close(in.changed)
	in.changed = make(chan struct{})
	return in
}

// add returns once the jobs have done what they can with the values.
func (in *input[T]) add(split string, values ...T) *input[T] {
	defer synctest.Wait()
	return in.change(func() { in.splits[split] = append(in.splits[split], values...) })
}

// end ends the splits that there are.
func (in *input[T]) end() *input[T] {
	defer synctest.Wait()
	return in.change(func() {
		for split := range in.splits {
			in.ended[split] = true
		}
	})
}

func (in *input[T]) source() runtime.Source[T, int] {
	return runtime.Source[T, int]{
		Endless: true,
		Splits: func(context.Context, []runtime.Split[int]) (all []runtime.Split[int], _ error) {
			in.mu.Lock()
			defer in.mu.Unlock()
			for _, id := range slices.Sorted(maps.Keys(in.splits)) {
				all = append(all, runtime.Split[int]{ID: id})
			}
			return all, nil
		},
		Read: in.read,
	}
}

func (in *input[T]) read(ctx context.Context, split runtime.Split[int], feed *runtime.Feed[T, int]) error {
	for next := split.Position; ; {
		in.mu.Lock()
		values, ended, changed := in.splits[split.ID], in.ended[split.ID], in.changed
		in.mu.Unlock()
		for ; next < len(values); next++ {
			if err := feed.Add(values[next], next+1); err != nil {
				return err
			}
		}
		if err := feed.Flush(); err != nil || ended {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// numbers returns from, and on up to but not including to.
func numbers(from, to int) (all []int) {
	for i := from; i < to; i++ {
		all = append(all, i)
	}
	return all
}

// upTo returns an input whose one split, "a", has the first n numbers so far.
func upTo(n int) *input[int] { return newInput[int]().add("a", numbers(0, n)...) }

// noise returns bytes that do not compress.
func noise(seed, size int) string {
	text := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8), byte(seed >> 16)}).Read(text)
	return string(text)
}

// tallyKeys is how many keys the tally step has. Their state fills stored tables.
const tallyKeys = 100

// tallied emits each number again, made up from its key's state. Of the numbers
// from 0 on, a lost or doubled record or a wrong state gives a wrong line.
func tallied(s runtime.Stream[int], each func(int) error) runtime.Stream[int] {
	type tally struct {
		Count int
		Pad   string
	}
	state := statebackend.Value[tally]("tally")
	return operators.Process(operators.KeyBy(s, func(i int) int { return i % tallyKeys }), "tally", func(c *operators.Context[int, int], i int) error {
		before, _ := state.Get(c)
		if before.Count > 0 && before.Pad != noise(i-tallyKeys, 1000) {
			return runtime.Permanent(fmt.Errorf("record %d finds the state of another", i))
		}
		state.Set(c, tally{before.Count + 1, noise(i, 1000)})
		c.Emit(before.Count*tallyKeys + c.Key())
		if each != nil {
			return each(i)
		}
		return nil
	}, state)
}

// tally is the job of most scenarios.
func (r *rig) tally(in *input[int], options ...runtime.Option) *runtime.Job {
	return r.tallyWith(in, nil, staging[int](r.store), options...)
}

func (r *rig) tallyWith(in *input[int], each func(int) error, sink runtime.Sink[int], options ...runtime.Option) *runtime.Job {
	job := r.job(options...)
	runtime.Write(tallied(runtime.Read(job, "numbers", in.source()), each), "out", sink)
	return job
}

// wantOut checks that the first n numbers are published, once each.
func (r *rig) wantOut(n int) {
	r.Helper()
	wantLines(r.T, r.out(), numbers(0, n))
}

// finish adds numbers up to n, has a new process read to the end, and checks all output.
func (r *rig) finish(in *input[int], n int, options ...runtime.Option) {
	r.Helper()
	r.must(r.run(r.tally(in.add("a", numbers(len(in.splits["a"]), n)...).end(), options...)))
	r.wantOut(n)
}

func add(a, b int) int { return a + b }
