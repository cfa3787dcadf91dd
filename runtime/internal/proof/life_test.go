package proof_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

// A blow is what happens to a process.
type blow string

const (
	powerCut  blow = "power cut" // it dies, and the store forgets what was not synced
	killed    blow = "kill"
	stopped   blow = "stop"
	userError blow = "error" // it restarts in process, and is killed later
	userPanic blow = "panic"
	replaced  blow = "takeover" // the next one starts beside it
	frozen    blow = "freeze"   // the same, while its requests stand still
)

var blows = []blow{powerCut, powerCut, killed, stopped, userError, userPanic, replaced, frozen}

var (
	errKilled   = errors.New("killed")
	errInjected = errors.New("injected")
)

// A fate is the settings of one process, and what befalls it.
type fate struct {
	Parallelism, Retain int
	Mode                runtime.Mode
	Memory              int64
	Local               bool // it has a state directory
	FaultsIn100         int  // of its storage requests
	Blow                blow
	// The blow falls at a request or else at a record, whichever count comes first.
	AtRequest, AtRecord int64
}

func newFate(r *rand.Rand) fate {
	f := fate{
		Parallelism: 1 + r.IntN(5), Retain: 1 + r.IntN(3), Mode: []runtime.Mode{runtime.Auto, runtime.Aligned, runtime.Unaligned, runtime.Unaligned}[r.IntN(4)],
		Memory: []int64{1 << 20, 1 << 20, 16 << 20}[r.IntN(3)], Local: r.IntN(2) == 0, FaultsIn100: []int{0, 0, 2, 8}[r.IntN(4)],
		Blow: blows[r.IntN(len(blows))], AtRequest: 1 + r.Int64N(80), AtRecord: 1 + r.Int64N(500),
	}
	if f.Blow == userError || f.Blow == userPanic {
		f.AtRequest += 60
		f.AtRecord /= 2
	}
	return f
}

// A life is one process that runs a random job.
type life struct {
	fate
	store *buckettest.Store
	job   *runtime.Job
	stop  context.CancelFunc
	kill  func()
	// A power cut takes these with it.
	predecessors []*life

	requests, records atomic.Int64
	once              sync.Once
	struck, dead      chan struct{}
	thawed            chan struct{}
	done              chan struct{}
	err               error

	mu     sync.Mutex
	dice   *rand.Rand
	faults int
}

// maxFaults keeps the pauses between restarts from growing long.
const maxFaults = 6

type lifeKey struct{}

func startLife(ctx context.Context, j randomJob, f fate, seed uint64, store *buckettest.Store, stateDir string, predecessors []*life) *life {
	l := &life{fate: f, store: store, predecessors: predecessors, dice: rand.New(rand.NewPCG(seed, 0)),
		struck: make(chan struct{}), dead: make(chan struct{}), thawed: make(chan struct{}), done: make(chan struct{})}
	l.job = runtime.NewJob("random", quiet, runtime.Checkpoints(store.URL()+"/job", 500*time.Microsecond),
		runtime.Parallelism(f.Parallelism), runtime.RetainCheckpoints(f.Retain), runtime.CheckpointMode(f.Mode), runtime.Memory(f.Memory),
		runtime.Restarts(runtime.FixedDelay(1, 0)), runtime.StopTimeout(2**hangLimit))
	if f.Local {
		l.job.Configure(runtime.StateDir(stateDir))
	}
	l.build(j)
	ctx, l.stop = context.WithCancel(context.WithValue(ctx, lifeKey{}, l))
	l.kill = sync.OnceFunc(func() {
		close(l.dead)
		l.stop()
	})
	go func() {
		defer close(l.done)
		defer l.stop()
		l.err = l.job.Run(ctx)
	}()
	return l
}

func (l *life) build(j randomJob) {
	var timing []runtime.Timing[event]
	if j.timed {
		timing = append(timing, runtime.EventTime(func(e event) time.Time { return time.UnixMilli(e.At) }, disorder*time.Millisecond))
	}
	s := l.mortal(runtime.Read(l.job, "events", splitSource(j.splits), timing...))
	for i := 0; ; i++ {
		if i == j.slow {
			s = operators.Map(s, "slow", l.dawdle)
		}
		if i == len(j.stages) {
			break
		}
		if i == j.tap {
			runtime.Write(s, "tap", staging[event](l.store))
		}
		s = j.stages[i].build(s, fmt.Sprint(j.stages[i].kind, i), j.params[i])
	}
	sink := staging[event](l.store)
	if j.holds {
		sink.Group = func(segments []runtime.Segment, _ time.Time, last bool) [][]runtime.Segment {
			if !last {
				segments = segments[:len(segments)/2]
			}
			return [][]runtime.Segment{segments}
		}
	}
	runtime.Write(s, "out", sink)
}

// splitSource hands its records over in bursts, so that barriers fall between them.
func splitSource(splits [][]event) runtime.Source[event, int] {
	return runtime.Source[event, int]{
		Splits: func(context.Context, []runtime.Split[int]) (all []runtime.Split[int], _ error) {
			for i := range splits {
				all = append(all, runtime.Split[int]{ID: strconv.Itoa(i)})
			}
			return all, nil
		},
		Read: func(_ context.Context, split runtime.Split[int], feed *runtime.Feed[event, int]) error {
			index, _ := strconv.Atoi(split.ID)
			for i := split.Position; i < len(splits[index]); i++ {
				if err := feed.Emit(splits[index][i], i+1); err != nil {
					return err
				}
				if i%32 == 31 {
					time.Sleep(200 * time.Microsecond)
				}
			}
			return nil
		},
	}
}

// mortal adds a step that ends the job as soon as the process is dead.
func (l *life) mortal(s stream) stream {
	step := runtime.NewStep(l.job, "mortal")
	in := runtime.Input(step, s)
	step.Start(func(sub *runtime.Subtask) error {
		in.Handle(sub, func(event) {})
		sub.Go(func() error {
			select {
			case <-l.dead:
				return runtime.Permanent(errKilled)
			case <-sub.Context().Done():
				return nil
			}
		})
		return nil
	})
	return s
}

func (l *life) dawdle(e event) (event, error) {
	n := l.records.Add(1)
	switch {
	case n == l.AtRecord && l.Blow == userError:
		return e, errInjected
	case n == l.AtRecord && l.Blow == userPanic:
		panic(errInjected)
	case n == l.AtRecord:
		l.strike()
	case n%16 == 0:
		time.Sleep(200 * time.Microsecond)
	}
	return e, nil
}

func (l *life) strike() {
	l.once.Do(func() {
		defer close(l.struck)
		switch l.Blow {
		case replaced, frozen:
		case stopped:
			l.stop()
		case powerCut:
			for _, other := range l.predecessors {
				other.kill()
			}
			l.kill()
			l.store.Crash()
		default:
			l.kill()
		}
	})
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// misfortune is the store's hook. A request's context says whose it is.
func misfortune(ctx context.Context, _ buckettest.Op) buckettest.Fault {
	l, ok := ctx.Value(lifeKey{}).(*life)
	if !ok {
		return buckettest.None
	}
	if l.requests.Add(1) == l.AtRequest {
		l.strike()
	}
	if l.Blow == frozen && isClosed(l.struck) {
		<-l.thawed
	}
	l.mu.Lock()
	unlucky, kind := l.dice.IntN(100) < l.FaultsIn100 && l.faults < maxFaults, l.dice.IntN(4)
	if unlucky {
		l.faults++
	}
	l.mu.Unlock()
	if unlucky && kind == 0 {
		time.Sleep(3 * time.Millisecond)
	}
	switch {
	case isClosed(l.dead):
		return buckettest.FailBefore
	case unlucky:
		return []buckettest.Fault{buckettest.None, buckettest.FailBefore, buckettest.FailAfter, buckettest.FailMidway}[kind]
	}
	return buckettest.None
}
