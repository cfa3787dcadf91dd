// Package window decides which windows a record belongs to and when they fire.
//
// It keeps one accumulator for each pane, a stretch of time that no window's
// bound cuts, and knows nothing of records or results. An [Operator] belongs to one subtask.
package window

import (
	"errors"
	"fmt"
	"time"
)

// A Kind is a way to cut a key's records into windows.
type Kind uint8

// The kinds of window. A tumbling one is a sliding one that slides by its size.
const (
	Sliding Kind = iota + 1
	Days
	Sessions
	Counted
)

// A Spec is what a job says about its windows. Nothing in it has been checked.
type Spec struct {
	Kind        Kind
	Size, Slide time.Duration // a session's Size is its gap
	Records     int           // in a counted window
	Step        int           // from one counted window to the next
	Zone        *time.Location
	Processing  bool

	Offset, MaxLength, Lateness, Early time.Duration
}

// EventTime reports whether the watermark closes the windows, so that records can be late.
func (s Spec) EventTime() bool { return !s.Processing && s.Kind != Counted }

// Merges reports whether a window may be made of several accumulators.
func (s Spec) Merges() bool { return s.Kind == Sessions || s.Slide != s.Size || s.Step != s.Records }

// Check says what is wrong with the spec.
func (s Spec) Check() error {
	var errs []error
	require := func(ok bool, format string, args ...any) {
		if !ok {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	whole := func(what string, d, least time.Duration) {
		require(d >= least && d%time.Millisecond == 0, "its windows' %s is %v (use whole milliseconds, %v or more)", what, d, least)
	}
	switch s.Kind {
	case Sliding:
		if whole("size", s.Size, time.Millisecond); s.Slide != s.Size {
			whole("slide", s.Slide, time.Millisecond)
		}
		require(s.Slide <= s.Size, "its windows of %v slide by %v, so some records would be in none (slide by the size or less)", s.Size, s.Slide)
	case Days:
		require(s.Zone != nil, "its days have no time zone (pass time.UTC, or one from time.LoadLocation)")
		require(s.Offset.Abs() < 24*time.Hour, "its days' offset is %v (use less than 24h)", s.Offset)
	case Sessions:
		whole("gap", s.Size, time.Millisecond)
	case Counted:
		require(s.Step >= 1 && s.Step <= s.Records && int64(s.Records) <= horizon,
			"its windows hold %d records and slide by %d (use 1 or more, and slide by the size or less)", s.Records, s.Step)
		require(!s.Processing, "its windows count records, so they have no clock (leave out ProcessingTime)")
	default:
		return errors.New("its window is a zero Window (use operators.Tumbling, Sliding, Days, Sessions or Counted)")
	}
	whole("offset", s.Offset.Abs(), 0)
	whole("maximum length", s.MaxLength, 0)
	whole("allowed lateness", s.Lateness, 0)
	whole("early interval", s.Early, 0)
	require(s.Offset == 0 || s.Kind == Sliding || s.Kind == Days, "only tumbling and sliding windows and days have an offset (leave out Offset)")
	require(s.MaxLength == 0 || s.Kind == Sessions, "only sessions have a maximum length (leave out MaxLength)")
	require(s.Lateness == 0 || s.EventTime(), "only windows in event time have late records (leave out AllowLateness)")
	return errors.Join(errs...)
}

// StateName names a state after everything that gives its contents their
// meaning, so that a restore into other windows is refused. The wording is frozen.
func (s Spec) StateName(what string) string {
	name := what + " of "
	switch {
	case s.Kind == Sliding && s.Slide == s.Size:
		name += fmt.Sprintf("tumbling %v", s.Size)
	case s.Kind == Sliding:
		name += fmt.Sprintf("sliding %v by %v", s.Size, s.Slide)
	case s.Kind == Days && s.Zone != nil:
		// "Local" and fixed zones are not known by their names alone.
		name += fmt.Sprintf("days in %v (%s/%s)", s.Zone, s.offsetIn(time.January), s.offsetIn(time.July))
	case s.Kind == Sessions:
		name += fmt.Sprintf("sessions with gap %v", s.Size)
	case s.Kind == Counted:
		name += fmt.Sprintf("%d records by %d", s.Records, s.Step)
	}
	if s.Offset != 0 {
		name += fmt.Sprintf(", offset %v", s.Offset)
	}
	if s.MaxLength != 0 {
		name += fmt.Sprintf(", max length %v", s.MaxLength)
	}
	if s.Lateness != 0 {
		name += fmt.Sprintf(", lateness %v", s.Lateness)
	}
	if s.Processing {
		name += ", processing time"
	}
	return name
}

func (s Spec) offsetIn(month time.Month) string {
	return time.Date(2020, month, 15, 0, 0, 0, 0, time.UTC).In(s.Zone).Format("-07:00")
}
