package operators_test

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/weir-stream/weir/operators"
)

// A tick is a record of the window tests. Its time is in Unix milliseconds.
type tick struct {
	Key, ID int
	Ms      int64
}

func (t tick) At() time.Time { return time.UnixMilli(t.Ms) }
func (t tick) key() int      { return t.Key }

// A windowShape gives a window's parameters in milliseconds or records, to both the model and the job.
type windowShape struct {
	size, slide, offset int64
	gap, maxLength      int64
	lateness            int64
	counted, processing bool
	early               bool
}

const earlyInterval = time.Hour

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

func (s windowShape) window() operators.Window {
	w := operators.Sliding(millis(s.size), millis(s.slide)).Offset(millis(s.offset))
	switch {
	case s.counted:
		w = operators.CountedSliding(int(s.size), int(s.slide))
	case s.gap != 0:
		w = operators.Sessions(millis(s.gap)).MaxLength(millis(s.maxLength))
	}
	if s.processing {
		w = w.ProcessingTime()
	}
	if s.early {
		w = w.EarlyEvery(earlyInterval)
	}
	return w.AllowLateness(millis(s.lateness))
}

// A modelWindow is all that the model knows of one window.
type modelWindow struct {
	key             int
	start, end, due int64
	ids             []int
}

func (w modelWindow) line(firing operators.Firing) string {
	return fmt.Sprintf("key %d [%d,%d) %v %v", w.key, w.start, w.end, slices.Sorted(slices.Values(w.ids)), firing)
}

// A windowModel keeps every record for ever, and works each window out afresh.
type windowModel struct {
	windowShape
	watermark int64
	records   map[int][]tick
	windows   map[int]map[int64]modelWindow // by key and start
	changed   map[string]bool               // since the last early firing
	reported  map[int]bool                  // records that were in a final result
	lines     []string
	late      []tick
}

func newWindowModel(s windowShape) *windowModel {
	return &windowModel{
		windowShape: s, watermark: math.MinInt64 / 2, records: map[int][]tick{},
		windows: map[int]map[int64]modelWindow{}, changed: map[string]bool{}, reported: map[int]bool{},
	}
}

func (m *windowModel) add(r tick) {
	if m.windows[r.Key] == nil {
		m.windows[r.Key] = map[int64]modelWindow{}
	}
	switch {
	case m.counted:
		m.addCounted(r)
	case m.gap != 0:
		m.addToSession(r)
	default:
		m.addAligned(r)
	}
}

func (m *windowModel) addAligned(r tick) {
	late := false
	for start := r.Ms - m.size + 1; start <= r.Ms; start++ {
		switch end := start + m.size; {
		case (start-m.offset)%m.slide != 0:
		case end-1+m.lateness <= m.watermark:
			late = true
		default:
			m.change(modelWindow{r.Key, start, end, end - 1, append(m.windows[r.Key][start].ids, r.ID)})
		}
	}
	if late {
		m.late = append(m.late, r)
	}
}

func (m *windowModel) addToSession(r tick) {
	settled, before := m.watermark-m.lateness, m.windows[r.Key]
	within := func(w modelWindow) bool { return w.start <= r.Ms && w.due > settled }
	if r.Ms <= settled && !slices.ContainsFunc(slices.Collect(maps.Values(before)), within) {
		m.late = append(m.late, r)
		return
	}
	m.records[r.Key] = append(m.records[r.Key], r)
	m.windows[r.Key] = map[int64]modelWindow{}
	for _, w := range m.sessionsOf(m.records[r.Key]) {
		if m.windows[r.Key][w.start] = w; !slices.Equal(before[w.start].ids, w.ids) {
			m.change(w)
		}
	}
}

func (m *windowModel) sessionsOf(records []tick) (sessions []modelWindow) {
	slices.SortStableFunc(records, func(a, b tick) int { return cmp.Compare(a.Ms, b.Ms) })
	for _, r := range records {
		if len(sessions) == 0 || r.Ms > sessions[len(sessions)-1].due {
			sessions = append(sessions, modelWindow{key: r.Key, start: r.Ms})
		}
		w := &sessions[len(sessions)-1]
		w.ids, w.end, w.due = append(w.ids, r.ID), r.Ms+m.gap, r.Ms+m.gap
		if m.maxLength != 0 && w.end >= w.start+m.maxLength {
			w.end, w.due = w.start+m.maxLength, w.start+m.maxLength-1
		}
	}
	return sessions
}

// addCounted keeps the window being filled as one that is due at the end of input.
func (m *windowModel) addCounted(r tick) {
	records := append(m.records[r.Key], r)
	m.records[r.Key] = records
	n := int64(len(records))
	missing := (m.slide - n%m.slide) % m.slide
	w := modelWindow{key: r.Key, start: math.MaxInt64, end: math.MinInt64, due: math.MaxInt64}
	for _, r := range records[max(0, n+missing-m.size):] {
		w.start, w.end, w.ids = min(w.start, r.Ms), max(w.end, r.Ms+1), append(w.ids, r.ID)
	}
	if clear(m.windows[r.Key]); missing == 0 {
		m.lines = append(m.lines, w.line(operators.OnTime))
	} else {
		m.change(w)
	}
}

func (m *windowModel) change(w modelWindow) {
	if m.windows[w.key][w.start] = w; w.due <= m.watermark {
		m.report(w, operators.Update)
	} else if m.early {
		m.changed[w.line(operators.Early)] = true
	}
}

func (m *windowModel) report(w modelWindow, firing operators.Firing) {
	if m.gap != 0 && slices.ContainsFunc(w.ids, func(id int) bool { return m.reported[id] }) {
		firing = operators.Update
	}
	for _, id := range w.ids {
		m.reported[id] = true
	}
	m.lines = append(m.lines, w.line(firing))
}

func (m *windowModel) advance(watermark int64) {
	for _, windows := range m.windows {
		for _, w := range windows {
			if m.watermark < w.due && w.due <= watermark {
				m.report(w, operators.OnTime)
			}
		}
	}
	m.watermark = max(m.watermark, watermark)
}

func (m *windowModel) fireEarly() {
	for _, windows := range m.windows {
		for _, w := range windows {
			if line := w.line(operators.Early); w.due > m.watermark && m.changed[line] {
				m.lines = append(m.lines, line)
			}
		}
	}
	clear(m.changed)
}
