package main

import "fmt"

// A standing is how the engines did on one row.
type standing struct {
	row
	speeds map[string]series // by engine
}

func (r *race) standings() (all []standing) {
	for _, row := range rows {
		s := standing{row, map[string]series{}}
		for _, t := range r.trials(row) {
			if speeds := r.journal.series(t, speed); len(speeds) > 0 {
				s.speeds[t.Engine] = speeds
			}
		}
		if len(s.speeds) > 0 {
			all = append(all, s)
		}
	}
	return all
}

// fastest returns the best median of those engines that have one.
func (s standing) fastest(among ...string) float64 {
	var medians series
	for _, engine := range among {
		medians = append(medians, s.speeds[engine].median())
	}
	return medians.known().greatest()
}

// lead is Weir's speed over that of the fastest rival.
func (s standing) lead(rivals ...string) float64 { return s.fastest(weir) / s.fastest(rivals...) }

// leads returns Weir's lead in each row that has one.
func leads(standings []standing, rivals ...string) (all series) {
	for _, s := range standings {
		all = append(all, s.lead(rivals...))
	}
	return all.known()
}

func (r *race) throughputReport(standings []standing) string {
	var (
		d      document
		trials []trial
	)
	d.table("Thousands of events per second:",
		"Workload", "Events", engineTitle[weir], engineTitle[rocksDB], engineTitle[heap], "Weir ÷ RocksDB", "Weir ÷ heap", "Weir ÷ the faster")
	for _, s := range standings {
		trials = append(trials, r.trials(s.row)...)
		d.row(s.name, number(float64(r.scaled(s.events))), cell(s.speeds[weir], 1000), cell(s.speeds[rocksDB], 1000), cell(s.speeds[heap], 1000),
			times(s.lead(rocksDB)), times(s.lead(heap)), times(s.lead(rocksDB, heap)))
	}
	mean := func(rivals ...string) string {
		all := leads(standings, rivals...)
		if len(all) == 0 {
			return dash
		}
		return fmt.Sprintf("**%s** of %d", times(all.geometricMean()), len(all))
	}
	d.row("**Geometric mean**", "", "", "", "", mean(rocksDB), mean(heap), mean(rocksDB, heap))

	d.table("Greatest resident memory of any run, in MB, and the interval between Weir's checkpoints (Flink's is 5 s):",
		"Workload", engineTitle[weir], engineTitle[rocksDB], engineTitle[heap], "Weir's interval, ms")
	for _, s := range standings {
		cells := []string{s.name}
		for _, engine := range engines {
			cells = append(cells, number(r.journal.series(trial{r.job(s.row), engine}, peakMemory).greatest()))
		}
		d.row(append(cells, number(r.journal.series(trial{r.job(s.row), weir}, interval).median()))...)
	}
	return r.report(trials, &d)
}
