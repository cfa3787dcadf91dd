package runtime

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/codec"
)

// openSplits is how many bounded splits with event time a subtask reads at once.
// Time cannot advance while any split is unread, so one is too few.
const openSplits = 16

// progress is what a checkpoint holds about a split.
type progress[P any] struct {
	Split[P]
	Watermark int64
}

type savedSplits struct {
	shape codec.Shape
	data  []byte
}

// A book is a [splitBook] of any types.
type book interface {
	// discovered returns a split that the restored checkpoint did not know, if there is one.
	discovered() (id string, ok bool)
	watch(ctx context.Context) error
	// snapshot follows the last subtask's report for a barrier.
	snapshot() (values checkpoint.Values, data []byte, completed func(context.Context) error, err error)
}

// A splitBook is one attempt's record of a source's splits. It deals them to
// subtasks, and learns their positions only at barriers. So a split that
// changes hands around a barrier is saved once, at a position that is right.
type splitBook[T, P any] struct {
	source   *sourceStep[T, P]
	restored int

	mu      sync.Mutex
	splits  []progress[P]
	byID    map[string]int
	undealt []int
	hands   []hand
}

// A hand is one subtask's share of the splits.
type hand struct {
	load   int
	dealt  []int // not yet collected
	notify func()
}

func (s *sourceStep[T, P]) open(ctx context.Context, saved *savedSplits) (_ book, err error) {
	b := &splitBook[T, P]{source: s, byID: map[string]int{}, hands: make([]hand, s.step.parallelism)}
	if saved != nil {
		if b.splits, err = decodeAll(s.splits, saved.shape, saved.data); err != nil {
			return nil, &StepError{Step: s.step.name, Subtask: -1, Err: fmt.Errorf("restore its positions: %w", err)}
		}
	}
	if b.restored = len(b.splits); s.Resume != nil && b.restored > 0 {
		known := b.known()
		if err := s.step.guard(func() error { return s.Resume(ctx, known) }); err != nil {
			return nil, err
		}
		for i := range known {
			b.splits[i].Position = known[i].Position
		}
	}
	for i, split := range b.splits {
		if b.byID[split.ID] = i; !split.Done {
			b.undealt = append(b.undealt, i)
		}
	}
	return b, b.discover(ctx)
}

func (b *splitBook[T, P]) known() []Split[P] {
	known := make([]Split[P], len(b.splits))
	for i := range b.splits {
		known[i] = b.splits[i].Split
	}
	return known
}

func (b *splitBook[T, P]) discover(ctx context.Context) error {
	b.mu.Lock()
	known := b.known()
	b.mu.Unlock()
	var found []Split[P]
	err := b.source.step.guard(func() (err error) {
		found, err = b.source.Splits(ctx, known)
		return err
	})
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, split := range found {
		if i, ok := b.byID[split.ID]; ok && i >= len(known) {
			return &StepError{Step: b.source.step.name, Subtask: -1, Err: Permanent(fmt.Errorf("two of its splits have the ID %q", split.ID))}
		} else if !ok {
			if b.byID[split.ID] = len(b.splits); !split.Done {
				b.undealt = append(b.undealt, len(b.splits))
			}
			b.splits = append(b.splits, progress[P]{split, Beginning})
		}
	}
	b.deal()
	return nil
}

func (b *splitBook[T, P]) discovered() (string, bool) {
	if len(b.splits) == b.restored {
		return "", false
	}
	return b.splits[b.restored].ID, true
}

func (b *splitBook[T, P]) watch(ctx context.Context) error {
	if b.source.Watch <= 0 {
		return nil
	}
	ticker := time.NewTicker(b.source.Watch)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			if err := b.discover(ctx); err != nil {
				return err
			}
		}
	}
}

// deal gives splits to the least loaded subtasks. The caller holds b.mu.
func (b *splitBook[T, P]) deal() {
	capacity := 1
	if b.source.Endless {
		capacity = len(b.splits)
	} else if b.source.step.timed {
		capacity = openSplits
	}
	before := len(b.undealt)
	for len(b.undealt) > 0 {
		least := &b.hands[0]
		for i := range b.hands {
			if b.hands[i].load < least.load {
				least = &b.hands[i]
			}
		}
		if least.load >= capacity {
			break
		}
		least.load, least.dealt, b.undealt = least.load+1, append(least.dealt, b.undealt[0]), b.undealt[1:]
	}
	for _, h := range b.hands {
		// Idle subtasks hear of it too, since unread splits hold time back in all.
		if h.notify != nil && before > 0 && (len(h.dealt) > 0 || b.source.step.timed || len(b.undealt) == 0) {
			h.notify()
		}
	}
}

func (b *splitBook[T, P]) subscribe(subtask int, notify func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hands[subtask].notify = notify
}

// collect tells the book how many splits a subtask has finished. It returns the
// ones newly dealt to it, and whether others still wait.
func (b *splitBook[T, P]) collect(subtask, finished int) (dealt []progress[P], waiting bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	h := &b.hands[subtask]
	if h.load -= finished; finished > 0 {
		b.deal()
	}
	for _, i := range h.dealt {
		dealt = append(dealt, b.splits[i])
	}
	h.dealt = nil
	return dealt, len(b.undealt) > 0
}

// report records a subtask's positions at a barrier.
func (b *splitBook[T, P]) report(splits []progress[P]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, split := range splits {
		b.splits[b.byID[split.ID]] = split
	}
}

func (b *splitBook[T, P]) snapshot() (checkpoint.Values, []byte, func(context.Context) error, error) {
	b.mu.Lock()
	splits, known := slices.Clone(b.splits), b.known()
	b.mu.Unlock()
	var data []byte
	err := b.source.step.guard(func() (err error) {
		data, err = encodeAll(b.source.splits, splits)
		return err
	})
	return checkpoint.Values{Shape: b.source.splits.Shape()}, data, func(ctx context.Context) error {
		if b.source.Completed == nil {
			return nil
		}
		return b.source.step.guard(func() error { return b.source.Completed(ctx, known) })
	}, err
}
