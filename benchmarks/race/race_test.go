package main

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/benchmarks"
)

// A model stands in for the engines. Weir needs a second for any job.
type model struct {
	speeds  map[string][]int64 // each engine's, in turn
	answers map[string]answer
	runs    []string
}

func (m *model) launch(_ context.Context, engine, _ string, args []string, _ func(*outcome) bool) (*outcome, error) {
	every, err := time.ParseDuration(args[len(args)-1])
	m.runs = append(m.runs, fmt.Sprint(engine, " ", every))
	result := &benchmarks.Result{Rows: m.answers[engine].Rows, Digest: m.answers[engine].Digest, Seconds: 1, PeakRSSMB: 100, Checkpoints: int64(time.Second / every)}
	if speeds := m.speeds[engine]; len(speeds) > 0 && (engine != weir || result.Checkpoints >= 3) {
		result.EventsPerSecond, m.speeds[engine] = speeds[0], speeds[1:]
	}
	return &outcome{result: result}, err
}

func newRace(t *testing.T, dir string, m *model, rounds int) *race {
	t.Helper()
	j, err := openJournal(dir)
	if err != nil {
		t.Fatal(err)
	}
	return &race{
		engines: engines, rounds: rounds, scale: 0.1, seed: 1, checkpoints: 3, dir: dir,
		launch: m.launch, journal: j, progress: io.Discard, work: t.TempDir(), intervals: map[string]time.Duration{},
	}
}

func table(t *testing.T, r *race, rows ...string) string {
	t.Helper()
	var out strings.Builder
	if err := r.throughput(t.Context(), rows, &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is not in:\n%s", part, got)
		}
	}
}

func TestEnginesAlternateAndWeirsIntervalShortens(t *testing.T) {
	m := &model{}
	table(t, newRace(t, t.TempDir(), m, 2), "q5")
	if want := []string{"weir 5s", "weir 250ms", "rocksdb 5s", "heap 5s", "weir 250ms", "rocksdb 5s", "heap 5s"}; !slices.Equal(m.runs, want) {
		t.Errorf("ran %v, want %v", m.runs, want)
	}
}

func TestARunWithTooFewCheckpointsNeverCounts(t *testing.T) {
	r := newRace(t, t.TempDir(), &model{}, 1)
	r.checkpoints = 5000
	wantText(t, fmt.Sprint(r.throughput(t.Context(), []string{"q5"}, io.Discard)), "no interval gives 5000 checkpoints")
}

func TestTheReportHasMediansSpreadsAndMeans(t *testing.T) {
	dir := t.TempDir()
	m := &model{speeds: map[string][]int64{
		weir:    {9_000_000, 8_000_000, 7_400_000, 200_000, 200_000, 200_000},
		rocksDB: {1_000_000, 1_000_000, 1_000_000, 100_000, 100_000, 100_000},
		heap:    {2_000_000, 2_000_000, 2_000_000},
	}}
	wantText(t, table(t, newRace(t, dir, m, 3), "q5", "accounts-20m"),
		"| q5 | 1,000,000 | 8,000 ±10% | 1,000 ±0% | 2,000 ±0% | 8.0× | 4.0× | 4.0× |",
		"| accounts-20m | 2,000,000 | 200 ±0% | 100 ±0% | – | 2.0× | – | 2.0× |",
		"| **4.0×** of 2 | **4.0×** of 1 | **2.8×** of 2 |",
		"| q5 | 100 | 100 | 100 | 250 |")

	svg, err := os.ReadFile(filepath.Join(dir, "race.svg"))
	if err != nil {
		t.Fatal(err)
	}
	var drawn struct {
		Rects []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal(svg, &drawn); err != nil {
		t.Fatal(err)
	}
	var shares []float64
	for _, bar := range drawn.Rects[1+len(engines):] { // after the background and the legend
		shares = append(shares, math.Round(1000*bar.Width/longestBar))
	}
	if want := []float64{1000, 125, 250, 1000, 500}; !slices.Equal(shares, want) {
		t.Errorf("the bars are %v thousandths long, want %v", shares, want)
	}
}

func TestSavedRunsAreResumedOrReplaced(t *testing.T) {
	dir := t.TempDir()
	m := &model{speeds: map[string][]int64{weir: {10_000, 30_000, 90_000}, rocksDB: {10_000, 10_000}}}
	table(t, newRace(t, dir, m, 1), "q5")

	r := newRace(t, dir, m, 2)
	r.resume = true
	wantText(t, table(t, r, "q5"), "| 20 ±50% | 10 ±0% |")

	r = newRace(t, dir, m, 1)
	r.engines = []string{weir}
	wantText(t, table(t, r, "q5"), "| 90 | 10 ±0% |", "Runs of each: 1 to 2.")
}

func TestAWrongAnswerEndsTheRace(t *testing.T) {
	m := &model{answers: map[string]answer{weir: {55, "aa"}, rocksDB: {55, "bb"}}}
	r := newRace(t, t.TempDir(), m, 1)
	wantText(t, fmt.Sprint(r.throughput(t.Context(), []string{"q5"}, io.Discard)), "got 55 rows with digest bb, but weir got 55 rows with digest aa")
	r.scale = 1
	wantText(t, fmt.Sprint(r.throughput(t.Context(), []string{"q5"}, io.Discard)), "the known answer is 55 rows with digest bf6ad5ae00da175b")
}

func TestOnlyCompletedCheckpointsAreRead(t *testing.T) {
	var o outcome
	for i, line := range []string{
		`{"span":"JobInitialization","ms":307,"attributes":{"checkpointId":4}}`,
		`{"span":"Checkpoint","ms":9,"attributes":{"checkpointStatus":"FAILED","fullSize":1}}`,
		`{"milestone":1000}`,
		`{"span":"Checkpoint","ms":45,"attributes":{"checkpointStatus":"COMPLETED","fullSize":2}}`,
		`{"backend":"rocksdb","rows":3,"workload":"q9"}`,
	} {
		if err := o.read([]byte(line), time.Duration(i)); err != nil {
			t.Fatal(err)
		}
	}
	if o.initialized.Duration() != 307*time.Millisecond || o.milestone != 2 || o.result.Rows != 3 || !slices.Equal(o.attribute("fullSize"), series{2}) {
		t.Errorf("read %+v", o)
	}
}
