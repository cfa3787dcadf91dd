//go:build unix

package main

import (
	"flag"
	"testing"
)

var (
	kills   = flag.Int("kills", 8, "how many processes the kill tests kill")
	freezes = flag.Int("freezes", 2, "how many processes the fencing tests freeze and replace")
)

// killOften goes through as many trials as the kills take.
func killOften(t *testing.T, next func() *trial) {
	killed, trials, inFlight, resumed := 0, 0, 0, false
	for ; killed < *kills; trials++ {
		r := next()
		for killed < *kills && r.kill() {
			killed++
		}
		resumed = r.finish() > 0 || resumed
		inFlight += r.inFlight
	}
	if !resumed {
		t.Error("no process resumed from a checkpoint")
	}
	t.Logf("%d kills in %d trials; %d checkpoints held records in flight", killed, trials, inFlight)
}

func freezeOften(r *trial) {
	for range *freezes {
		r.replace()
	}
	r.finish()
}

func TestKilledAtRandomMoments(t *testing.T) {
	t.Parallel()
	random := newRandom()
	killOften(t, func() *trial { return newTrial(t, random) })
}

func TestFrozenReplacedAndWoken(t *testing.T) {
	t.Parallel()
	freezeOften(newTrial(t, newRandom()))
}
