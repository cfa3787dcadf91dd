package runtime

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/internal/stored"
)

// A Job is a graph of steps. Build it from one goroutine, before the first
// call of Check or Run. From then on its methods are safe for concurrent use.
type Job struct {
	name   string
	config config
	steps  []*Step

	planned  sync.Once
	chains   []chain
	planErr  error
	stats    checkpoint.StatsTracker
	requests chan chan<- error

	mu        sync.Mutex
	status    Status
	restoring *stored.Restore
	active    bool
	ended     chan struct{} // closed when the current, or else the first, Run returns
}

// NewJob returns an empty job. Its checkpoints are known by its name.
func NewJob(name string, options ...Option) *Job {
	j := &Job{name: name, config: defaults(), requests: make(chan chan<- error), ended: make(chan struct{})}
	j.Configure(options...)
	return j
}

// Name returns the job's name.
func (j *Job) Name() string { return j.name }

// Configure applies more options.
func (j *Job) Configure(options ...Option) {
	for _, option := range options {
		option(&j.config)
	}
}

// Check reports every mistake in the graph and the options. It starts nothing.
func (j *Job) Check() error {
	j.planned.Do(func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		if j.chains, j.planErr = j.plan(); j.planErr != nil {
			j.planErr = fmt.Errorf("job %q: %w", j.name, j.planErr)
		}
	})
	return j.planErr
}

// Run checks the job, restores it from its newest checkpoint if it has one, and
// processes records until the input ends or ctx does. Either way it takes a last
// checkpoint, publishes all output, and returns nil.
//
// After a failure it restarts as its [RestartStrategy] and [OutageLimit] allow,
// and then returns the cause. It leaves no goroutine behind, and may be called again.
func (j *Job) Run(ctx context.Context) (err error) {
	if err := j.begin(); err != nil {
		return err
	}
	defer func() { j.finish(err) }()
	if err := j.Check(); err != nil {
		return err
	}
	r := &run{job: j, config: &j.config, chains: j.chains, logger: j.config.logger.With("job", j.name), restarter: restarter{config: &j.config}}
	if err := r.execute(ctx); err != nil {
		return fmt.Errorf("job %q: %w", j.name, err)
	}
	return nil
}

func (j *Job) begin() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.active {
		return fmt.Errorf("job %q is already running", j.name)
	}
	if j.status.Phase != Created {
		j.ended = make(chan struct{})
	}
	j.active, j.status.Phase = true, Starting
	return nil
}

func (j *Job) finish(err error) {
	j.update(func(s *Status) {
		if err != nil {
			s.Phase, s.LastError = Failed, err
		} else if s.Phase != Finished {
			s.Phase = Stopped
		}
		j.active, j.restoring = false, nil
		close(j.ended)
	})
}

// Checkpoint has the running job take an aligned checkpoint, and returns once
// that is complete and its output published. All that the sources had emitted
// has then been processed, and the timers that it made due have fired.
func (j *Job) Checkpoint(ctx context.Context) error {
	j.mu.Lock()
	ended := j.ended
	j.mu.Unlock()
	done := make(chan error, 1)
	var err error
	select {
	case j.requests <- done:
		select {
		case err = <-done:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	case <-ended:
		err = errors.New("it is not running")
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("checkpoint job %q: %w", j.name, err)
	}
	return nil
}

// Stats returns the counts and history of the job's checkpoints and restores.
func (j *Job) Stats() *checkpoint.StatsTracker { return &j.stats }

// A Phase is a stage in a job's life.
type Phase int

// The phases. A job ends Stopped if it was cancelled, and Finished if its input ended.
const (
	Created Phase = iota
	Starting
	Running
	Restarting
	Stopping
	Stopped
	Finished
	Failed
)

func (p Phase) String() string {
	return [...]string{"created", "starting", "running", "restarting", "stopping", "stopped", "finished", "failed"}[p]
}

// Status is how a job is doing.
type Status struct {
	Phase Phase
	// The last checkpoint that this process completed, and when it was triggered.
	LastCheckpointID  int64
	LastCheckpoint    time.Time
	LastCheckpointAge time.Duration // 0 if there is none
	// LastError is the latest failure of a checkpoint or an attempt, even if the job got over it.
	LastError error
	Restarts  int
	// A restored job runs while its state is downloaded and verified behind it.
	Downloaded, ToDownload int64
	Steps                  []StepStatus
}

// StepStatus counts a step's records in this process, replayed ones included.
type StepStatus struct {
	Name         string
	Parallelism  int
	Source, Sink bool
	In, Out      int64
	Late, Bad    int64
}

// Status returns how the job is doing now.
func (j *Job) Status() Status {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := j.status
	if !s.LastCheckpoint.IsZero() {
		s.LastCheckpointAge = time.Since(s.LastCheckpoint)
	}
	if j.restoring != nil {
		s.Downloaded, s.ToDownload = j.restoring.Progress()
	}
	for _, step := range j.steps {
		s.Steps = append(s.Steps, StepStatus{step.name, step.parallelism, step.source != nil, step.sink != nil,
			step.in.Load(), step.out.Load(), step.late.Load(), step.bad.Load()})
	}
	return s
}

func (j *Job) update(change func(*Status)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.status)
}
