package main

import (
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

const dash = "–"

// A document is Markdown.
type document struct{ strings.Builder }

// table starts one whose first column is text and whose others are numbers.
func (d *document) table(caption string, heads ...string) {
	fmt.Fprintf(d, "\n%s\n\n", caption)
	d.row(heads...)
	d.WriteString("|---|" + strings.Repeat("--:|", len(heads)-1) + "\n")
}

func (d *document) row(cells ...string) { d.WriteString("| " + strings.Join(cells, " | ") + " |\n") }

// report puts before the tables what was run and when, since a ratio counts
// only if both sides ran in one sitting.
func (r *race) report(trials []trial, tables *document) string {
	var (
		times    []time.Time
		rounds   []int
		versions = map[string]bool{}
	)
	for _, t := range trials {
		for _, s := range r.journal.samples[t] {
			times, rounds, versions[s.Version] = append(times, s.At), append(rounds, len(r.journal.samples[t])), true
		}
	}
	if len(times) == 0 {
		return "Nothing has been run.\n"
	}
	runs := strconv.Itoa(slices.Min(rounds))
	if most := slices.Max(rounds); most > slices.Min(rounds) {
		runs += fmt.Sprint(" to ", most)
	}
	const layout = "2006-01-02 15:04"
	return fmt.Sprintf("%s; %d cores; from %s to %s UTC. Runs of each: %s. Figures are medians, ± half of the range.\n%s",
		strings.Join(slices.Sorted(maps.Keys(versions)), "; "), runtime.NumCPU(),
		slices.MinFunc(times, time.Time.Compare).Format(layout), slices.MaxFunc(times, time.Time.Compare).Format(layout), runs, tables)
}

// number has one decimal below ten, and commas between thousands.
func number(v float64) string {
	switch {
	case math.IsNaN(v):
		return dash
	case v < 9.95:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	digits := strconv.FormatFloat(v, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func times(ratio float64) string {
	if math.IsNaN(ratio) {
		return dash
	}
	return strconv.FormatFloat(ratio, 'f', 1, 64) + "×"
}

// cell gives a series' median, in units, and its spread.
func cell(s series, unit float64) string {
	text := number(s.median() / unit)
	if spread := s.spread(); !math.IsNaN(spread) && !math.IsInf(spread, 0) {
		text += fmt.Sprintf(" ±%.0f%%", 100*spread)
	}
	return text
}
