package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"
)

// alternate runs each trial once in every round, so that a drift in the
// machine's speed touches all alike, and saves each sample as it comes.
func (r *race) alternate(trials []trial, measure func(trial) (sample, error)) error {
	for round := 1; round <= r.rounds; round++ {
		for _, t := range trials {
			if !slices.Contains(r.engines, t.Engine) || r.resume && len(r.journal.samples[t]) >= round {
				continue
			}
			s, err := measure(t)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", t.Job, t.Engine, err)
			}
			s.trial, s.Round = t, round
			fmt.Fprintf(r.progress, "%s, round %d, %s: %s\n", t.Job, round, t.Engine, s.Figures)
			if err := r.journal.add(s); err != nil {
				return err
			}
		}
	}
	return nil
}

// once runs an engine in a folder that it then removes.
func (r *race) once(ctx context.Context, engine string, args []string, enough func(*outcome) bool) (*outcome, error) {
	dir, err := os.MkdirTemp(r.work, engine)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	return r.launch(ctx, engine, dir, args, enough)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
