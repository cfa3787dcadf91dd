package operators

import (
	"maps"

	"github.com/weir-stream/weir/statebackend"
)

const (
	sampledChains = 1024
	longestChain  = 100_000
	// Among many keys each chain grows slowly, so a short one is enough after so many timers.
	shortChain, manyTimers = 100, 50_000_000
)

// timerChains notices a timer that sets itself for ever, as a heartbeat does.
// After the input has ended, that would keep the job from finishing.
type timerChains struct {
	keys  map[string]*timerChain // a sample
	total int                    // times set by timers

	firing bool
	clock  statebackend.Clock
	at     int64
}

// A timerChain counts how often one key's timers have been set by a timer that another had set.
type timerChain struct {
	next    [2]int64 // for each clock, the earliest time set since it last grew
	length  int
	touched int // at that total
}

var noTimers = [2]int64{statebackend.NoTimer, statebackend.NoTimer}

func (t *timerChains) enter(clock statebackend.Clock, at int64) {
	t.firing, t.clock, t.at = true, clock, at
}

func (t *timerChains) leave() { t.firing = false }

// extend notes that a timer was set, and reports whether that has gone on too long.
func (t *timerChains) extend(key []byte, clock statebackend.Clock, at int64) bool {
	if !t.firing { // records are finite, so what they set is no chain
		return false
	}
	if t.total++; t.total&(t.total-1) == 0 { // chains that have ended make room
		maps.DeleteFunc(t.keys, func(_ string, c *timerChain) bool { return c.touched < t.total/2 })
	}
	chain := t.keys[string(key)]
	switch {
	case chain == nil && len(t.keys) == sampledChains:
		return false
	case chain == nil:
		chain = &timerChain{next: noTimers}
		t.keys[string(key)] = chain
	case t.at >= chain.next[t.clock]:
		chain.next, chain.length = noTimers, chain.length+1
	}
	chain.next[clock], chain.touched = min(chain.next[clock], at), t.total
	return chain.length > longestChain || chain.length > shortChain && t.total > manyTimers
}
