package operators_test

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

type ranking = operators.Ranking[int, datum]

func byTag(a, b datum) int { return a.Tags[0] - b.Tags[0] }

func greatestOf(records []datum, n int) []datum {
	return slices.SortedStableFunc(slices.Values(records), func(a, b datum) int { return byTag(b, a) })[:min(n, len(records))]
}

func TestTopNMatchesItsModel(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		n := 1 + tr.IntN(5)
		tr.play(func(job *runtime.Job) { observe(tr, "out", operators.TopN(tr.keyed(job, 0), "top", n, byTag)) })
		var model []string
		all := map[int][]datum{}
		for _, a := range tr.arrivals {
			all[a.Key] = append(all[a.Key], a.datum)
			if top := greatestOf(all[a.Key], n); slices.ContainsFunc(top, func(d datum) bool { return d.ID == a.ID }) {
				model = append(model, stamped(ranking{Key: a.Key, Top: top}, a.At))
			}
		}
		tr.want("out", model)
	})
}

func TestTopNPerMatchesItsModel(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		n, length := 1+tr.IntN(4), 5+tr.Int64N(40)
		tr.play(func(job *runtime.Job) {
			late := operators.LateOutput[datum]()
			observe(tr, "out", onTime(operators.TopNPer(tr.keyed(job, 0), "top", time.Duration(length)*time.Millisecond, n, byTag, late)))
			observe(tr, "late", late.Stream())
		})
		type group struct {
			key   int
			start int64
		}
		var model, late []string
		all := map[group][]datum{}
		for _, a := range tr.arrivals {
			if g := (group{a.Key, int64(math.Floor(float64(a.At)/float64(length))) * length}); g.start+length-1 <= a.watermark {
				late = append(late, stamped(a.datum, a.At))
			} else {
				all[g] = append(all[g], a.datum)
			}
		}
		for g, records := range all {
			end := g.start + length
			model = append(model, stamped(ranking{Key: g.key, Start: time.UnixMilli(g.start).UTC(), End: time.UnixMilli(end).UTC(), Top: greatestOf(records, n)}, end-1))
		}
		tr.want("out", model)
		tr.want("late", late)
	})
}

func TestTopNFollowsAChangeOfN(t *testing.T) {
	top := func(n int) func(runtime.Stream[datum]) runtime.Stream[ranking] {
		return func(in runtime.Stream[datum]) runtime.Stream[ranking] {
			return operators.TopN(byKey(in), "top", n, byTag)
		}
	}
	tag := func(n int) datum { return datum{Tags: []int{n}} }
	b := startBench(t, top(1))
	b.in.Send(tag(5))
	b.out.Want(ranking{Top: []datum{tag(5)}})
	b.upgrade(top(3))
	b.in.Send(tag(1), tag(3))
	b.out.Want(ranking{Top: []datum{tag(5), tag(1)}}, ranking{Top: []datum{tag(5), tag(3), tag(1)}})
	b.upgrade(top(2))
	b.in.Send(tag(2), tag(4))
	b.out.Want(ranking{Top: []datum{tag(5), tag(4)}})
}

func TestRankingsAreRestoredOnlyIntoTheSamePeriods(t *testing.T) {
	per := func(length time.Duration) func(runtime.Stream[datum]) runtime.Stream[ranking] {
		return func(in runtime.Stream[datum]) runtime.Stream[ranking] {
			if length == 0 {
				return operators.TopN(byKey(in), "top", 1, byTag)
			}
			return operators.TopNPer(byKey(in), "top", length, 1, byTag)
		}
	}
	for _, was := range []time.Duration{0, time.Second} {
		b := startBench(t, per(was))
		b.in.Send(datum{Tags: []int{1}})
		if err := b.Failure(func() { b.upgrade(per(time.Minute)) }); !errors.Is(err, checkpoint.ErrIncompatible) {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}

func TestARecordWithNoTimeIsInNoPeriod(t *testing.T) {
	b := newBench[ranking](t)
	b.upgrade(func(in runtime.Stream[datum]) runtime.Stream[ranking] {
		// Before the first watermark, a result in processing time has no event time.
		last := operators.WindowReduce(byKey(in), "last", operators.Tumbling(time.Second).ProcessingTime(), func(_, d datum) datum { return d })
		values := operators.Map(last, "value", func(r operators.WindowResult[int, datum]) (datum, error) { return r.Value, nil })
		return operators.TopNPer(byKey(values), "top", time.Second, 1, byTag)
	})
	b.in.Send(datum{})
	if err := b.Failure(func() { b.AdvanceClock(time.Second) }); !errors.Is(err, runtime.ErrLate) {
		t.Errorf("got %v, want a late record", err)
	}
}

func TestRankingsHaveTheJSONNamesOfWindowResults(t *testing.T) {
	const want = `{"key":"a","start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:00:01Z","top":[1]}`
	got, err := json.Marshal(operators.Ranking[string, int]{Key: "a", Start: time.Unix(0, 0).UTC(), End: time.Unix(1, 0).UTC(), Top: []int{1}})
	if string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}
