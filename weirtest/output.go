package weirtest

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weir-stream/weir/runtime"
)

// An Output is an exactly-once sink that the test reads.
type Output[T any] struct {
	h *Harness

	mu      sync.Mutex
	written []written[T] // by every attempt; a segment holds places in it
	taken   int
	repeats []T // taken, then lost in a crash, and so due to come again
}

type written[T any] struct {
	record          T
	committed, lost bool
}

// NewOutput adds an output to a harness.
func NewOutput[T any](h *Harness) *Output[T] { return &Output[T]{h: h} }

// All returns the job's output so far, whether committed or not, in the order
// of writing. A restore takes back what the last checkpoint did not commit.
func (o *Output[T]) All() []T { return o.where(func(w written[T]) bool { return !w.lost }) }

// Committed returns the part of the output that checkpoints have made final.
func (o *Output[T]) Committed() []T { return o.where(func(w written[T]) bool { return w.committed }) }

func (o *Output[T]) where(wanted func(written[T]) bool) (records []T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, w := range o.written {
		if wanted(w) {
			records = append(records, w.record)
		}
	}
	return records
}

// Take returns the records that are new since the last Take or Want. One that
// a crash took back and the replay wrote again is not new.
func (o *Output[T]) Take() (records []T) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, w := range o.written[o.taken:] {
		if !w.lost && !remove(&o.repeats, w.record) {
			records = append(records, w.record)
		}
	}
	o.taken = len(o.written)
	return records
}

// Want fails the test unless [Output.Take] returns just these records, in any
// order. Times are equal if they are one instant, and nil equals empty.
func (o *Output[T]) Want(records ...T) {
	o.h.t.Helper()
	missing := slices.Clone(records)
	var report strings.Builder
	for _, record := range o.Take() {
		if !remove(&missing, record) {
			fmt.Fprintf(&report, "\n  unexpected: %+v", record)
		}
	}
	for _, record := range missing {
		fmt.Fprintf(&report, "\n  missing:    %+v", record)
	}
	if report.Len() > 0 {
		o.h.t.Errorf("weirtest: the output differs:%s", &report)
	}
}

// remove takes the first record that equals v out of records, if there is one.
func remove[T any](records *[]T, v T) bool {
	i := slices.IndexFunc(*records, func(other T) bool {
		return cmp.Equal(v, other, cmpopts.EquateEmpty(), cmpopts.EquateNaNs(), cmp.Exporter(func(reflect.Type) bool { return true }))
	})
	if i >= 0 {
		*records = slices.Delete(*records, i, i+1)
	}
	return i >= 0
}

// Sink returns the output for [runtime.Write].
func (o *Output[T]) Sink() runtime.Sink[T] { return runtime.Sink[T]{Open: o.open, Publish: o.publish} }

func (o *Output[T]) open(s *runtime.SinkSubtask) (runtime.Writer[T], error) {
	// A source's error is not seen while its task is paused, or once it has ended.
	crash := o.h.run.crash
	s.Go(func() error {
		select {
		case <-crash:
			return errCrash
		case <-s.Context().Done():
			return nil
		}
	})
	var segment *runtime.SegmentWriter
	var place []byte
	return runtime.Writer[T]{
		Write: func(v T) error {
			if segment == nil {
				segment = s.NewSegment(o.label())
			}
			o.mu.Lock()
			defer o.mu.Unlock()
			place = binary.AppendUvarint(place[:0], uint64(len(o.written)))
			o.written = append(o.written, written[T]{record: v})
			_, err := segment.Write(place)
			return err
		},
		Flush: func() error {
			segment = nil
			return nil
		},
	}, nil
}

func (o *Output[T]) publish(_ context.Context, p runtime.Publication) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, segment := range slices.Concat(p.Groups...) {
		r, err := segment.Open()
		if err != nil {
			return err
		}
		places, err := io.ReadAll(r)
		if err != nil {
			return err
		}
		for len(places) > 0 {
			place, n := binary.Uvarint(places)
			// An upgrade may hand a new output what its predecessor has published.
			if places = places[n:]; segment.Label == o.label() {
				o.written[place].committed = true
			}
		}
	}
	for i := 0; p.Starting && i < len(o.written); i++ {
		if w := &o.written[i]; !w.committed && !w.lost {
			if w.lost = true; i < o.taken {
				o.repeats = append(o.repeats, w.record)
			}
		}
	}
	return nil
}

func (o *Output[T]) label() string { return fmt.Sprintf("%p", o) }
