package window

import (
	"errors"

	"github.com/weir-stream/weir/runtime"
)

// aligned are tumbling and sliding windows, and days. A new pane sets the timer
// of its first window, and each window that of the next while they share a pane.
type aligned[A any] struct {
	*core[A]
	grid   grid
	panes  panes[A]
	recent pane // of the last record, which the next is likely to share
}

func newAligned[A any](c *core[A], g grid) *aligned[A] {
	return &aligned[A]{core: c, grid: g, panes: panes[A]{c.stacks, c.panes, c.store, c.Merge}}
}

func (a *aligned[A]) Add(add Add[A]) (late bool) {
	t, watermark := a.read()
	p := &a.recent
	if t < p.Start || t >= p.End {
		*p = paneOf(a.grid, t)
	}
	if p.due <= watermark {
		return a.addBehind(add, t, watermark)
	}
	if a.panes.add(p.Start, t, add) {
		a.closeAt(p.due)
		a.expireLater(p)
	}
	a.mark(p.Start)
	return false
}

// addBehind adds a record some of whose windows have fired.
func (a *aligned[A]) addBehind(add Add[A], t, watermark int64) (late bool) {
	p := &a.recent
	kept, open := a.after(watermark-a.lateness), a.after(watermark)
	if p.last < kept {
		return true
	}
	if a.panes.add(p.Start, t, add) {
		if a.expireLater(p); open <= p.last {
			a.closeAt(a.grid.window(open).End - 1)
		}
	}
	a.panes.changed(p.Start)
	for n := max(p.first, kept); n <= min(p.last, open-1); n++ {
		a.fire(n, Update)
	}
	if open <= p.last {
		a.mark(p.Start)
	}
	return p.first < kept
}

// after returns the first window that a watermark has not closed.
func (a *aligned[A]) after(watermark int64) int64 {
	first, _ := a.grid.holding(watermark + 1)
	return first
}

func (a *aligned[A]) expireLater(p *pane) {
	if a.lateness != 0 {
		a.expiry.Set(a.store, a.grid.window(p.last).End-1+a.lateness)
	}
}

func (a *aligned[A]) fire(n int64, firing Firing) {
	w := a.grid.window(n)
	a.emit(a.panes.fold(w).acc, firing, w, w)
}

var errZoneChanged = errors.New("close a day: its bounds are not those that it was opened with, so the time zone's rules have changed (run with the earlier time zone database until the day is over)")

func (a *aligned[A]) close(due int64) {
	n, _ := a.grid.holding(due)
	w, next := a.grid.window(n), a.grid.window(n+1)
	f := a.panes.fold(w)
	if a.spec.Kind == Days && (!f.ok || w.End-1 != due) {
		a.subtask.Fail(runtime.Permanent(errZoneChanged))
	}
	a.emit(f.acc, OnTime, w, w)
	if f.last >= next.Start {
		a.closeAt(next.End - 1)
	}
	switch {
	case a.lateness != 0 || f.first >= next.Start:
	case f.last < next.Start && !f.more:
		a.panes.accs.Clear(a.store)
		a.panes.unstack()
		a.drop(next.Start, true)
	default:
		a.drop(next.Start, a.panes.drop(next.Start))
	}
}

func (a *aligned[A]) expire(due int64) {
	before := a.grid.window(a.after(due)).Start
	a.drop(before, a.panes.drop(before))
}

func (a *aligned[A]) fireEarly(place, from int64) int64 {
	_, watermark := a.read()
	first, last := a.grid.holding(place)
	for n := max(first, from, a.after(watermark)); n <= last; n++ {
		a.fire(n, Early)
	}
	a.panes.unstack() // records that are on time may yet change what was folded
	return last + 1
}
