package operators

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// A Ranking is a key's greatest records, the greatest first. Of equal ones, the first to come ranks higher.
type Ranking[K, T any] struct {
	Key K `json:"key"`
	// Start and End bound the period of [TopNPer], End excluded. They are zero for [TopN].
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
	Top   []T       `json:"top"`
}

// TopN keeps the n greatest records of each key, for ever, and emits them whenever they change.
func TopN[K, T any](keyed Keyed[K, T], name string, n int, compare func(a, b T) int) runtime.Stream[Ranking[K, T]] {
	step, in := keyed.newStep(name)
	r := newRanker(step, "all time", n, compare)
	return process(step, in.Key, nil, func(c *Context[K, Ranking[K, T]]) error {
		in.Handle(c.subtask, func(v T) {
			if top := r.add(c, period{}, v); top != nil {
				c.Emit(Ranking[K, T]{Key: c.Key(), Top: top})
			}
		})
		return nil
	})
}

// TopNPer cuts event time into periods of a length, counted from the Unix epoch,
// and emits the n greatest records of each key and period once, when the
// watermark reaches the period's last millisecond. Records that come after are late,
// and a [Late] may be a part.
//
// To rank the results of windows, make the length the time from one window's end to the next.
// As with a [Window], a checkpoint can be restored only into the same length.
func TopNPer[K, T any](keyed Keyed[K, T], name string, length time.Duration, n int, compare func(a, b T) int, parts ...Part) runtime.Stream[Ranking[K, T]] {
	step, in := keyed.newStep(name)
	step.NeedEventTime()
	if length <= 0 || length%time.Millisecond != 0 {
		step.Refuse(fmt.Errorf("its periods last %v (use one or more whole milliseconds)", length))
	}
	r, lates, size := newRanker(step, fmt.Sprint("each ", length), n, compare), runtime.LateOutput[T](step, "late"), length.Milliseconds()
	end := EventTimer("end", func(c *Context[K, Ranking[K, T]], at time.Time) error {
		for p, top := range r.tops.All(c) {
			if p.Last > at.UnixMilli() {
				break
			}
			r.tops.Delete(c, p)
			r.bars.Delete(c, p)
			c.Emit(Ranking[K, T]{c.Key(), timeOf(p.First), timeOf(p.Last + 1), top[:min(n, len(top))]})
		}
		return nil
	})
	return process(step, in.Key, append([]Part{end}, takeLate(lates, parts)...), func(c *Context[K, Ranking[K, T]]) error {
		s := c.subtask
		late := lates.Emitter(s)
		in.Handle(s, func(v T) {
			first := s.Time() - (s.Time()%size+size)%size
			if p := (period{Last: first + size - 1, First: first}); p.Last <= s.Watermark() || s.Time() == runtime.Beginning {
				late.Emit(v)
			} else if len(r.add(c, p, v)) == 1 {
				end.state.Set(c, p.Last)
			}
		})
		return nil
	})
}

// A period sorts by its end.
type period struct{ Last, First int64 }

// A ranker keeps the greatest records of each key and period.
type ranker[T any] struct {
	n       int
	compare func(a, b T) int
	tops    *statebackend.MapState[period, []T]
	bars    *statebackend.MapState[period, bar[T]]
}

// A bar is the last of a full ranking, kept apart so that a record that falls short decodes no other.
type bar[T any] struct {
	Record T
	Rank   int
}

// newRanker names the states after the periods, so that a restore into others is refused.
func newRanker[T any](step *runtime.Step, periods string, n int, compare func(a, b T) int) *ranker[T] {
	if n < 1 {
		step.Refuse(fmt.Errorf("it is to keep %d records (keep at least one)", n))
	}
	r := &ranker[T]{n, compare, statebackend.Map[period, []T]("top of " + periods), statebackend.Map[period, bar[T]]("bar of " + periods)}
	step.Keep(r.tops, r.bars)
	return r
}

// add returns the ranking if v has entered it, and otherwise nil.
func (r *ranker[T]) add(c statebackend.Scope, p period, v T) []T {
	if bar, ok := r.bars.Get(c, p); ok && bar.Rank >= r.n && r.compare(v, bar.Record) <= 0 {
		return nil
	}
	top, _ := r.tops.Get(c, p)
	place := sort.Search(len(top), func(i int) bool { return r.compare(v, top[i]) > 0 })
	if place >= r.n {
		return nil
	}
	top = slices.Insert(top[:min(len(top), r.n-1)], place, v)
	if r.tops.Put(c, p, top); len(top) == r.n {
		r.bars.Put(c, p, bar[T]{top[r.n-1], r.n})
	}
	return top
}
