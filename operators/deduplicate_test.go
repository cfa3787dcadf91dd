package operators_test

import (
	"testing"
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

func TestDeduplicateMatchesItsModel(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		tr.play(func(job *runtime.Job) {
			observe(tr, "out", operators.Deduplicate(tr.keyed(job, 0), "once", 3*time.Second))
		})
		var model []string
		until := map[int]int64{}
		for _, a := range tr.arrivals {
			if a.now >= until[a.Key] {
				until[a.Key], model = a.now+3000, append(model, stamped(a.datum, a.At))
			}
		}
		tr.want("out", model)
	})
}

func TestDeduplicateByEventTimeMatchesItsModel(t *testing.T) {
	eachTrial(t, func(tr *trial) {
		ttl := 1 + tr.Int64N(30)
		tr.play(func(job *runtime.Job) {
			late := operators.LateOutput[datum]()
			observe(tr, "out", onTime(operators.DeduplicateByEventTime(tr.keyed(job, 0), "once", time.Duration(ttl)*time.Millisecond, late)))
			observe(tr, "late", late.Stream())
		})
		var model, late []string
		until := map[int]int64{}
		for _, a := range tr.arrivals {
			switch end, seen := until[a.Key]; {
			case seen && max(a.At, a.watermark) < end:
			case a.late():
				late = append(late, stamped(a.datum, a.At))
			default:
				until[a.Key], model = a.At+ttl, append(model, stamped(a.datum, a.At))
			}
		}
		tr.want("out", model)
		tr.want("late", late)
	})
}
