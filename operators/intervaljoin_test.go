package operators_test

import (
	"testing"
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

func TestIntervalJoinMatchesItsModel(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		lower := tr.Int64N(40) - 30
		upper := lower + tr.Int64N(40)
		tr.play(func(job *runtime.Job) {
			lateLeft, lateRight := operators.LateOutput[datum](), operators.LateOutput[datum]()
			observe(tr, "out", onTime(operators.IntervalJoin(tr.keyed(job, 0), tr.keyed(job, 1), "join",
				time.Duration(lower)*time.Millisecond, time.Duration(upper)*time.Millisecond,
				func(l, r datum) ([2]datum, error) { return [2]datum{l, r}, nil }, lateLeft, lateRight)))
			observe(tr, "late left", lateLeft.Stream())
			observe(tr, "late right", lateRight.Stream())
		})
		var model []string
		rights := tr.timely(1)
		for _, l := range tr.timely(0) {
			for _, r := range rights {
				if l.Key == r.Key && l.At+lower <= r.At && r.At <= l.At+upper {
					model = append(model, stamped([2]datum{l.datum, r.datum}, max(l.At, r.At)))
				}
			}
		}
		tr.want("out", model)
		tr.wantLate("late left", 0)
		tr.wantLate("late right", 1)
	})
}

// joinOddToEven joins records with odd IDs to those with even ones that follow within a time.
func joinOddToEven[O any](within time.Duration, join func(l, r datum) (O, error)) func(runtime.Stream[datum]) runtime.Stream[O] {
	return func(in runtime.Stream[datum]) runtime.Stream[O] {
		odd := operators.Filter(in, "odd", func(d datum) bool { return d.ID%2 == 1 })
		even := operators.Filter(in, "even", func(d datum) bool { return d.ID%2 == 0 })
		return operators.IntervalJoin(byKey(odd), byKey(even), "join", 0, within, join)
	}
}

func TestIntervalJoinGivesEachPairItsOwnRecords(t *testing.T) {
	b := startBench(t, joinOddToEven(time.Second, func(l, r datum) ([2]int, error) {
		l.Tags[0]++
		r.Tags[0]++
		return [2]int{l.Tags[0], r.Tags[0]}, nil
	}))
	for id := range 4 {
		b.in.Send(datum{ID: id, Tags: []int{0}})
	}
	b.out.Want([2]int{1, 1}, [2]int{1, 1}, [2]int{1, 1}, [2]int{1, 1})
}

func TestIntervalJoinKeepsARecordUntilItsLastMillisecond(t *testing.T) {
	for _, within := range []int64{0, 7, 20} {
		b := startBench(t, joinOddToEven(time.Duration(within)*time.Millisecond, func(l, _ datum) (int64, error) { return l.At, nil }))
		for at := range int64(30) {
			b.in.Advance(time.UnixMilli(at - 1))
			b.in.Send(datum{ID: 1, At: at}, datum{ID: 2, At: at})
			if got := b.out.Take(); got[0] != max(0, at-within) || got[len(got)-1] != at {
				t.Fatalf("within %d ms, a record at %d joined those at %v", within, at, got)
			}
		}
	}
}
