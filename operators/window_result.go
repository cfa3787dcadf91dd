package operators

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir-stream/weir/operators/internal/window"
)

// A WindowResult is what a window emits. In event time, its own time is the
// window's last millisecond, so it can go into further windows.
//
// A counted window's bounds enclose the event times of its records, and are zero if those have none.
type WindowResult[K, V any] struct {
	Key    K         `json:"key"`
	Start  time.Time `json:"start"`
	End    time.Time `json:"end"`
	Value  V         `json:"value"`
	Firing Firing    `json:"firing"`
}

// A Firing says why a window emits. Every firing covers all of the window's
// records so far, and replaces the earlier ones. A session's replaces those of
// every session of its key that it overlaps.
type Firing uint8

const (
	// Early results come before the window is complete: see [Window.EarlyEvery].
	Early = Firing(window.Early)
	// OnTime results come when it is.
	OnTime = Firing(window.OnTime)
	// Update results follow records that came after that: see [Window.AllowLateness].
	Update = Firing(window.Update)
)

var firingNames = [...]string{0: "", Early: "early", OnTime: "on time", Update: "update"}

func (f Firing) String() string {
	if f > Update {
		return fmt.Sprintf("Firing(%d)", uint8(f))
	}
	return firingNames[f]
}

// MarshalText writes "early", "on time" or "update".
func (f Firing) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads what [Firing.MarshalText] writes.
func (f *Firing) UnmarshalText(text []byte) error {
	i := slices.Index(firingNames[:], string(text))
	if i < 0 {
		return fmt.Errorf(`read firing %q: it is none of "early", "on time" and "update"`, text)
	}
	*f = Firing(i)
	return nil
}
