package operators_test

import (
	"math"
	"slices"
	"testing"
	"time"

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
