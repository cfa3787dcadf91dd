package benchmarks

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

const (
	splits   = 2
	disorder = time.Second
)

// indexes emits each event's index with its time. Blocks go to the splits in
// turn, and a position is the next index.
func (g *generator) indexes(events uint64) runtime.Source[uint64, uint64] {
	return runtime.Source[uint64, uint64]{
		Splits: func(_ context.Context, known []runtime.Split[uint64]) ([]runtime.Split[uint64], error) {
			all := make([]runtime.Split[uint64], splits)
			for n := range all {
				all[n] = runtime.Split[uint64]{ID: fmt.Sprintf("split %d of seed %d", n, int64(g.seed)), Position: uint64(n) * blockEvents}
			}
			for _, k := range known {
				if !slices.ContainsFunc(all, func(s runtime.Split[uint64]) bool { return s.ID == k.ID }) {
					return nil, runtime.Permanent(fmt.Errorf("the checkpoint holds %s (restore it with that seed)", k.ID))
				}
			}
			return all, nil
		},
		Read: func(_ context.Context, split runtime.Split[uint64], feed *runtime.Feed[uint64, uint64]) error {
			i := split.Position
			for end := i - i%blockEvents + blockEvents; i < events; end += splits * blockEvents {
				for i < end {
					next := i + 1
					if next == end {
						next += (splits - 1) * blockEvents
					}
					if err := feed.AddAt(i, next, timeOf(i, g.random(i, 0))); err != nil {
						return err
					}
					i = next
				}
			}
			return nil
		},
	}
}

// An input gives a workload its events. Ask for each kind once.
type input struct {
	*generator
	config  Config
	job     *runtime.Job
	meter   *meter
	indexed *runtime.Stream[uint64]
}

// read adds a source with one subtask for each split, whose first read starts the clock.
func read[T, P any](in *input, name string, source runtime.Source[T, P], timing ...runtime.Timing[T]) runtime.Stream[T] {
	readSplit := source.Read
	source.Read = func(ctx context.Context, split runtime.Split[P], feed *runtime.Feed[T, P]) error {
		in.meter.begin()
		return readSplit(ctx, split, feed)
	}
	return runtime.Read(in.job, name, source, timing...).Parallelism(splits)
}

func (in *input) events() runtime.Stream[uint64] {
	if in.indexed == nil {
		stream := read(in, "events", in.indexes(uint64(in.config.Events)), runtime.SourceTime[uint64](disorder))
		in.indexed = &stream
	}
	return *in.indexed
}

func (in *input) persons() runtime.Stream[person] {
	g := in.generator
	return operators.FlatMap(in.events(), "persons", func(c *operators.Collector[person], i uint64) error {
		if isPerson(i) {
			c.Emit(g.person(i))
		}
		return nil
	})
}

func (in *input) auctions() runtime.Stream[auction] {
	g := in.generator
	return operators.FlatMap(in.events(), "auctions", func(c *operators.Collector[auction], i uint64) error {
		if isAuction(i) {
			c.Emit(g.auction(i))
		}
		return nil
	})
}

func (in *input) bids() runtime.Stream[bid] {
	g := in.generator
	return operators.FlatMap(in.events(), "bids", func(c *operators.Collector[bid], i uint64) error {
		if isBid(i) {
			c.Emit(g.bid(i))
		}
		return nil
	})
}
