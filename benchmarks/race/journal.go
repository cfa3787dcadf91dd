package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The figures that a run may yield.
const (
	speed      = "eventsPerSecond"
	peakMemory = "peakRssMB"
	interval   = "intervalMs"
	syncTime   = "maxSyncCheckpointDurationMs"
	checkpoint = "medianCheckpointMs"
	initialize = "jobInitializationMs"
	milestone  = "milestoneMs"
	stateSize  = "fullSizeMB"
)

type figures map[string]float64

// A trial is one engine on one job, which is run once in every round.
type trial struct {
	Job    string `json:"job"`
	Engine string `json:"engine"`
}

// A sample is what one run of a trial measured.
type sample struct {
	trial
	Round   int       `json:"round"`
	At      time.Time `json:"at"`
	Version string    `json:"version,omitempty"`
	Answer  answer    `json:"answer,omitzero"`
	Figures figures   `json:"figures"`
}

// A journal keeps samples in a file that only grows, so that an interrupted race loses one run.
type journal struct {
	path     string
	versions map[string]string // by engine
	samples  map[trial][]sample
}

func openJournal(dir string) (*journal, error) {
	j := &journal{path: filepath.Join(dir, "samples.jsonl"), samples: map[trial][]sample{}}
	saved, err := os.ReadFile(j.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for n, line := range slices.Collect(bytes.Lines(saved)) {
		var s sample
		if err := json.Unmarshal(line, &s); err != nil {
			return nil, fmt.Errorf("read %s, line %d: %w (remove the line, or use another --out)", j.path, n+1, err)
		}
		j.note(s)
	}
	return j, os.MkdirAll(dir, 0o777)
}

// note lets a first round replace all earlier ones, which may be of other code.
func (j *journal) note(s sample) {
	if s.Round == 1 {
		delete(j.samples, s.trial)
	}
	j.samples[s.trial] = append(j.samples[s.trial], s)
}

func (j *journal) add(s sample) error {
	s.At, s.Version = time.Now().UTC().Truncate(time.Second), j.versions[s.Engine]
	j.note(s)
	file, err := os.OpenFile(j.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(s), file.Close())
}

// series returns one figure from every round of a trial.
func (j *journal) series(t trial, figure string) (s series) {
	for _, sample := range j.samples[t] {
		if v, ok := sample.Figures[figure]; ok {
			s = append(s, v)
		}
	}
	return s
}

func (f figures) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		words = append(words, name+" "+number(f[name]))
	}
	return strings.Join(words, ", ")
}
