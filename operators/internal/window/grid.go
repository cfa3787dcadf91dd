package window

import "time"

// A Span is a stretch of time, or of a key's records, that excludes its end.
type Span struct{ Start, End int64 }

// A grid numbers windows whose bounds do not depend on the records.
type grid interface {
	// window returns the bounds of a window. Both rise with its number.
	window(n int64) Span
	// holding returns the first and last windows that hold a time.
	holding(t int64) (first, last int64)
}

// A pane is a stretch of time all of which lies in the same windows.
type pane struct {
	Span
	first, last int64 // those windows
	due         int64 // the last millisecond of the first
}

// paneOf cuts only at windows' bounds, so a slide has at most two panes whatever the size.
func paneOf(g grid, t int64) pane {
	first, last := g.holding(t)
	end := g.window(first).End
	return pane{Span{max(g.window(last).Start, g.window(first-1).End), min(g.window(last+1).Start, end)}, first, last, end - 1}
}

type regular struct{ size, slide, offset int64 }

func (r regular) window(n int64) Span {
	start := n*r.slide + r.offset
	return Span{start, start + r.size}
}

func (r regular) holding(t int64) (first, last int64) {
	return floorDiv(t-r.offset-r.size, r.slide) + 1, floorDiv(t-r.offset, r.slide)
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

const day = 24 * 60 * 60 * 1000

// A calendar's days each start when the zone's clocks first show midnight plus
// the offset, or jump past it.
type calendar struct {
	zone   *time.Location
	offset int64
}

func (c calendar) window(n int64) Span { return Span{c.start(n), c.start(n + 1)} }

func (c calendar) holding(t int64) (first, last int64) {
	n := floorDiv(t+c.ahead(t)-c.offset, day)
	for c.start(n+1) <= t { // the clocks went back across the start of a day
		n++
	}
	return n, n
}

// ahead returns how far the zone is ahead of UTC at a time.
func (c calendar) ahead(t int64) int64 {
	_, seconds := time.UnixMilli(t).In(c.zone).Zone()
	return int64(seconds) * 1000
}

// start does not use time.Date, which may pick either side of a change of the clocks.
func (c calendar) start(n int64) int64 {
	wall := n*day + c.offset
	before, after := c.ahead(wall-day), c.ahead(wall+day)
	switch {
	case c.ahead(wall-before) == before:
		return wall - before
	case c.ahead(wall-after) == after:
		return wall - after
	}
	jump, _ := time.UnixMilli(wall - before).In(c.zone).ZoneBounds()
	return jump.UnixMilli()
}
