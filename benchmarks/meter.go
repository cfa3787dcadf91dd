package benchmarks

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-stream/weir/benchmarks/internal/usage"
)

// A Result is the last line of a run whose input ended.
type Result struct {
	Workload string `json:"workload"`
	Events   int64  `json:"events"`
	Seed     int64  `json:"seed"`
	Rows     int64  `json:"rows"`
	Digest   string `json:"digest"`
	// Seconds run from the first event generated to the last row received.
	Seconds         float64 `json:"seconds"`
	EventsPerSecond int64   `json:"eventsPerSecond"`
	CPUSeconds      float64 `json:"cpuSeconds"`
	PeakRSSMB       int64   `json:"peakRssMB"`
	// Checkpoints counts those that completed within Seconds.
	Checkpoints int64 `json:"checkpoints"`
}

// A Milestone is the line that [Config.Milestone] asks for.
type Milestone struct {
	Rows int64 `json:"milestone"`
}

// A meter times a job from its first event to its last row.
type meter struct {
	out         *output
	milestone   int64
	checkpoints func() int64 // completed so far
	received    atomic.Int64

	mu          sync.Mutex
	first, last reading
	total       total
}

type reading struct {
	wall        time.Time
	cpu         time.Duration
	checkpoints int64
}

func (m *meter) read() reading {
	return reading{time.Now(), usage.CPU(), m.checkpoints()}
}

func (m *meter) begin() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.first.wall.IsZero() {
		m.first = m.read()
	}
}

func (m *meter) progress(rows int64) error {
	if now := m.received.Add(rows); now >= m.milestone && now-rows < m.milestone {
		return m.out.print(Milestone{m.milestone})
	}
	return nil
}

// end takes all that one subtask of the sink has received.
func (m *meter) end(t total) {
	m.begin() // after a restore there may have been nothing left to read
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total.add(t)
	m.last = m.read()
}

func (m *meter) result(c Config) Result {
	seconds := max(m.last.wall.Sub(m.first.wall), time.Microsecond).Seconds()
	return Result{
		Workload: c.Workload, Events: c.Events, Seed: c.Seed,
		Rows: m.total.Rows, Digest: fmt.Sprintf("%016x", uint64(m.total.Digest)),
		Seconds: seconds, EventsPerSecond: int64(math.Round(float64(c.Events) / seconds)),
		CPUSeconds: (m.last.cpu - m.first.cpu).Seconds(), PeakRSSMB: usage.Peak() >> 20,
		Checkpoints: m.last.checkpoints - m.first.checkpoints,
	}
}
