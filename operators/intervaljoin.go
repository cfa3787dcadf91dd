package operators

import (
	"fmt"
	"time"

	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// IntervalJoin calls join for each pair of records with one key in which the
// right's time is from lower to upper after the left's, both included. Either
// bound may be negative. A pair is joined as soon as both have come, and its
// result has the later of their times.
//
// A record is kept until the watermark says that no partner can come. One that
// the watermark had passed when it came is late, and joins nothing. Each
// input may be given a [Late].
func IntervalJoin[K, L, R, O any](left Keyed[K, L], right Keyed[K, R], name string, lower, upper time.Duration,
	join func(L, R) (O, error), late ...Part,
) runtime.Stream[O] {
	step, lefts := left.newStep(name)
	rights := right.feed(step)
	step.NeedEventTime()
	if lower > upper || lower%time.Millisecond != 0 || upper%time.Millisecond != 0 {
		step.Refuse(fmt.Errorf("its interval is from %v to %v (use whole milliseconds, the lower bound first)", lower, upper))
	}
	out := runtime.Output[O](step, "")
	l := newJoinSide(step, "left", lefts.In, lower.Milliseconds(), upper.Milliseconds())
	r := newJoinSide(step, "right", rights.In, -upper.Milliseconds(), -lower.Milliseconds())
	if others := takeLate(r.late, takeLate(l.late, late)); len(others) > 0 {
		attach(step, others)
		step.Refuse(fmt.Errorf("it has no use for %q (pass only late outputs)", others[0].PartName()))
	}
	step.Start(func(s *runtime.Subtask) error {
		emitter := out.Emitter(s)
		handleJoinSide(s, l, r, emitter, join)
		handleJoinSide(s, r, l, emitter, func(right R, left L) (O, error) { return join(left, right) })
		s.OnTimer(func(timer *statebackend.TimerState, at int64) {
			if timer == l.expiry {
				l.expire(s, at)
			} else {
				r.expire(s, at)
			}
		})
		return nil
	})
	return out.Stream()
}

// A joinSide is one input of an interval join.
type joinSide[T any] struct {
	in       *runtime.In[T]
	from, to int64 // how much later than a record its partners may be
	kept     timeline[T]
	expiry   *statebackend.TimerState
	late     *runtime.Out[T]
	copy     func(T) (T, error)
}

func newJoinSide[T any](step *runtime.Step, name string, in *runtime.In[T], from, to int64) *joinSide[T] {
	side := &joinSide[T]{
		in: in, from: from, to: to, kept: newTimeline[T](name), expiry: statebackend.Timer(name+" expiry", statebackend.EventTime),
		late: runtime.LateOutput[T](step, "late "+name), copy: copier[T](step),
	}
	step.Keep(side.kept.records, side.expiry)
	return side
}

func handleJoinSide[T, U, O any](s *runtime.Subtask, own *joinSide[T], other *joinSide[U], out *runtime.Emitter[O], join func(T, U) (O, error)) {
	late := own.late.Emitter(s)
	own.in.Handle(s, func(v T) {
		at, watermark := s.Time(), s.Watermark()
		if at <= watermark {
			late.Emit(v)
			return
		}
		for partnerAt, partner := range other.kept.between(s, at+own.from, at+own.to) {
			var result O
			mine, err := own.copy(v)
			if err == nil {
				result, err = join(mine, partner)
			}
			if err != nil {
				s.Fail(err)
			}
			out.EmitAt(result, max(at, partnerAt))
		}
		if at+own.to > watermark && own.kept.add(s, at, v) {
			own.expireAfter(s, at)
		}
	})
}

// expireAfter rounds the time up by at most an eighth of the interval, so that close records share a timer.
func (j *joinSide[T]) expireAfter(s *runtime.Subtask, at int64) {
	grain := (j.to-j.from)/8 + 1
	due := at + j.to
	j.expiry.Set(s, due+(grain-due%grain)%grain)
}

func (j *joinSide[T]) expire(s *runtime.Subtask, due int64) {
	if j.kept.drain(s, due-j.to, func(T) {}) {
		j.expiry.Set(s, due)
		return
	}
	// An upgrade may have widened the interval since the next record's timer was set.
	for at := range j.kept.between(s, due-j.to, runtime.End) {
		j.expireAfter(s, at)
		break
	}
}
