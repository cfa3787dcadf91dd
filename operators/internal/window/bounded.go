package window

// addBounded adds a record to sessions that have a maximum length.
//
// They are cut as if the records had come in time order, so an earlier record
// can move every cut after it. An accumulator cannot be split: each millisecond
// therefore has its own pane until its session's start is behind the watermark
// and the lateness. From then on nothing can move it, and one pane will do.
func (s *sessions[A]) addBounded(add Add[A], t, watermark int64) (late bool) {
	settled, pane := watermark-s.lateness, t
	start, v, joins := s.sessions.Floor(s.store, t)
	switch joins = joins && t <= s.due(start, v.Last); {
	case !joins && t <= settled:
		return true
	case !joins:
		start, v = t, newSession[A](t)
	case start <= settled:
		if _, own := s.panes.accs.Get(s.store, t); !own {
			pane = start
		}
	}
	s.panes.add(pane, t, add)
	v.Last = max(v.Last, t)
	s.recut(start, v, watermark, !joins)
	return false
}

// recut saves a session after it has taken what it now reaches of the next
// ones. What is left of one starts a session, which does the same.
func (s *sessions[A]) recut(start int64, v session[A], watermark int64, untimed bool) {
	for {
		next, n, ok := s.following(start)
		if !ok || next > s.due(start, v.Last) {
			s.save(start, &v, watermark, untimed)
			return
		}
		s.sessions.Delete(s.store, next)
		v.Reported, untimed = max(v.Reported, n.Reported), true
		limit := start + s.maxLength
		if n.Last < limit {
			v.Last = n.Last
			continue
		}
		v.Last, _, _ = s.panes.accs.Floor(s.store, limit-1)
		s.save(start, &v, watermark, true)
		start, _ = s.panes.next(limit)
		v = n
	}
}

func (s *sessions[A]) following(start int64) (next int64, v session[A], ok bool) {
	for next, v := range s.sessions.From(s.store, start+1) {
		return next, v, true
	}
	return 0, v, false
}
