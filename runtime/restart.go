package runtime

import (
	"errors"
	"time"

	"github.com/weir-stream/weir/checkpoint"
)

// A RestartStrategy decides whether a failed job starts again from its last
// checkpoint, and after what delay. It is given the time of each failure of this
// Run, the new one last. It is not asked about [Permanent] errors or outages.
type RestartStrategy func(failures []time.Time) (delay time.Duration, restart bool)

// Restarts sets the strategy. The default is ExponentialDelay(3, 10*time.Minute,
// 100*time.Millisecond, 2*time.Second), so a fault that repeats soon ends Run.
func Restarts(s RestartStrategy) Option {
	return func(c *config) { c.restarts, c.noRestarts = s, s == nil }
}

// NoRestarts has the first failure end Run, even if it is an outage.
func NoRestarts() Option { return Restarts(nil) }

// FixedDelay restarts so many times in all.
func FixedDelay(restarts int, delay time.Duration) RestartStrategy {
	return func(failures []time.Time) (time.Duration, bool) { return delay, len(failures) <= restarts }
}

// FailureRate restarts so many times within any period.
func FailureRate(restarts int, period, delay time.Duration) RestartStrategy {
	return ExponentialDelay(restarts, period, delay, delay)
}

// ExponentialDelay is [FailureRate] with a delay that doubles, from first up to
// longest, with each failure in the period.
func ExponentialDelay(restarts int, period, first, longest time.Duration) RestartStrategy {
	return func(failures []time.Time) (time.Duration, bool) {
		recent, latest := 0, failures[len(failures)-1]
		for _, at := range failures {
			if latest.Sub(at) < period {
				recent++
			}
		}
		return doubled(first, recent-1, longest), recent <= restarts
	}
}

func doubled(d time.Duration, times int, longest time.Duration) time.Duration {
	for ; times > 0 && d < longest; times-- {
		d *= 2
	}
	return min(d, longest)
}

// A restarter applies the strategy to faults, and the outage limit to outages.
type restarter struct {
	config      *config
	failures    []time.Time
	outages     int // since the last checkpoint
	outageStart time.Time
	ofStorage   bool
}

// healthyAfter is how long an attempt must last to end an outage. A checkpoint
// does not show that: it may complete while a source still dials a dead server.
const healthyAfter = 2 * time.Minute

// progressed follows a completed checkpoint.
func (r *restarter) progressed() {
	if r.outages = 0; r.ofStorage {
		r.outageStart = time.Time{}
	}
}

// after decides about err, from trouble that has lasted since a given time.
func (r *restarter) after(err error, since, now time.Time) (time.Duration, bool) {
	switch {
	case r.config.noRestarts || isPermanent(err):
		return 0, false
	case !isOutage(err):
		r.failures = append(r.failures, now)
		return r.config.restarts(r.failures)
	case r.outageStart.IsZero():
		r.outageStart = since
	}
	r.outages, r.ofStorage = r.outages+1, errors.Is(err, checkpoint.ErrUnavailable)
	return doubled(10*time.Millisecond, r.outages-1, 5*time.Second), now.Sub(r.outageStart) < r.config.policy.Patience
}
