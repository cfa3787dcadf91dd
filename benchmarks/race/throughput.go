package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/weir-stream/weir/benchmarks"
)

// throughput runs the chosen rows, and reports on all that have samples.
func (r *race) throughput(ctx context.Context, chosen []string, w io.Writer) error {
	if err := among("--rows", chosen, names(rows)); err != nil {
		return err
	}
	for _, row := range rows {
		if slices.Contains(chosen, row.name) {
			if err := r.runRow(ctx, row); err != nil {
				return err
			}
		}
	}
	standings := r.standings()
	if len(standings) == 0 {
		return fmt.Errorf("%s has no runs at this --scale and --seed", r.journal.path)
	}
	return errors.Join(r.publish(w, "race.md", r.throughputReport(standings)), r.save("race.svg", chart(standings)))
}

func (r *race) trials(row row) (trials []trial) {
	for _, engine := range engines {
		if engine != heap || !row.exceedsMemory {
			trials = append(trials, trial{r.job(row), engine})
		}
	}
	return trials
}

func (r *race) runRow(ctx context.Context, row row) error {
	return r.alternate(r.trials(row), func(t trial) (sample, error) {
		s, err := r.timedRun(ctx, t)
		if err != nil {
			return s, err
		}
		return s, r.verify(row, s.Answer)
	})
}

// timedRun runs a job to its end. Weir is often done before its first
// checkpoint is due, so it runs again at shorter intervals until it has taken enough.
func (r *race) timedRun(ctx context.Context, t trial) (sample, error) {
	every := benchmarks.Defaults().Interval
	if t.Engine == weir {
		every = cmp.Or(r.intervals[t.Job], every)
	}
	for every > 0 {
		o, err := r.once(ctx, t.Engine, append(strings.Fields(t.Job), "--interval", fmt.Sprintf("%dms", every.Milliseconds())), toTheEnd)
		if err != nil {
			return sample{}, err
		}
		if o.result == nil {
			return sample{}, errors.New("it ended without a result")
		}
		if t.Engine != weir || o.result.Checkpoints >= r.checkpoints {
			return o.sample(every), nil
		}
		fitting := time.Duration(o.result.Seconds / float64(r.checkpoints+1) * float64(time.Second))
		every = min(fitting, every*3/4).Truncate(time.Millisecond)
		r.intervals[t.Job] = every
	}
	return sample{}, fmt.Errorf("no interval gives %d checkpoints (raise --scale, or lower --checkpoints)", r.checkpoints)
}

func (o *outcome) sample(every time.Duration) sample {
	f := figures{speed: float64(o.result.EventsPerSecond), peakMemory: float64(o.result.PeakRSSMB), interval: milliseconds(every)}
	if pauses := o.attribute(syncTime); len(pauses) > 0 {
		f[syncTime] = pauses.greatest()
	}
	return sample{Answer: answer{o.result.Rows, o.result.Digest}, Figures: f}
}

// verify compares an answer with the known one, and with every saved run of the row.
func (r *race) verify(row row, got answer) error {
	if r.scale == 1 && r.seed == 1 && got != row.known {
		return fmt.Errorf("got %v, but the known answer is %v", got, row.known)
	}
	for _, t := range r.trials(row) {
		for _, s := range r.journal.samples[t] {
			if s.Answer != got {
				return fmt.Errorf("got %v, but %s got %v in %s", got, t.Engine, s.Answer, r.journal.path)
			}
		}
	}
	return nil
}
