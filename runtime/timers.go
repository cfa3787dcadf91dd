package runtime

import (
	"time"

	"github.com/weir-stream/weir/statebackend"
)

func (t *task) now() int64 { return t.attempt.config.clock.Now().UnixMilli() }

// clockTime is the time by which state expires.
func (t *task) clockTime(clock statebackend.Clock) int64 {
	if clock == statebackend.EventTime {
		return t.time
	}
	return t.now()
}

// dueUntil returns the time up to which a clock's timers are to fire.
func (t *task) dueUntil(clock statebackend.Clock) int64 {
	if clock == statebackend.EventTime || t.watermark == End {
		return min(t.watermark, statebackend.NoTimer-1)
	}
	return t.now()
}

func (t *task) timerDue(clock statebackend.Clock) bool {
	return t.store != nil && t.store.NextTimer(clock) != statebackend.NoTimer && t.store.NextTimer(clock) <= t.dueUntil(clock)
}

// fireTimers fires due timers, in order, until it is interrupted, so that a
// storm of them cannot hold up a barrier. It reports whether any was due.
func (t *task) fireTimers(clock statebackend.Clock) bool {
	if !t.timerDue(clock) {
		if clock == statebackend.ProcessingTime && t.store != nil {
			t.setAlarm(t.store.NextTimer(clock))
		}
		return false
	}
	t.armLinger()
	head, until := t.subtasks[0], t.dueUntil(clock)
	for t.store.NextTimer(clock) <= until {
		if timer, at := t.store.PopTimer(clock, until); timer != nil && head.onTimer != nil {
			if t.time = at; clock == statebackend.ProcessingTime {
				t.time = t.present()
			}
			head.onTimer(timer, at)
		}
		if t.mailbox.Interrupted() {
			break
		}
	}
	t.store.SetKey(0, nil)
	return true
}

// setAlarm makes sure that the task is interrupted by a processing time.
func (t *task) setAlarm(at int64) {
	if at == statebackend.NoTimer || t.stopAlarm != nil && t.alarm <= at {
		return
	}
	if t.stopAlarm != nil {
		t.stopAlarm()
	}
	// Waking every so often also copes with a clock that is set forward.
	now := t.now()
	t.alarm = min(at, now+time.Minute.Milliseconds())
	t.stopAlarm = t.attempt.config.clock.AfterFunc(time.Duration(t.alarm-now)*time.Millisecond, func() {
		t.mailbox.Post(func() { t.alarm = statebackend.NoTimer })
	})
}
