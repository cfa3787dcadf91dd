package lsm

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/weir-stream/weir/statebackend/internal/buffer"
)

// maxDepth is how many overlapping flushes may wait for compaction. Ingesting
// never stalls by itself, and each one is another table for a read to consult.
const maxDepth = 16

func (s *Store) enqueue(work func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, work)
	signal(s.queued)
}

func (s *Store) next() func() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) == 0 {
		return nil
	}
	work := s.queue[0]
	s.queue[0], s.queue = nil, s.queue[1:]
	return work
}

func (s *Store) write() {
	defer func() {
		if p := recover(); p != nil {
			s.fail(fmt.Errorf("write state: panic: %v\n%s", p, debug.Stack()))
		}
	}()
	for s.ctx.Err() == nil {
		work := s.next()
		if work == nil && s.merge != nil {
			work = s.mergeSome
		}
		if work == nil {
			select {
			case <-s.queued:
			case <-s.ctx.Done():
			}
		} else if err := work(); err != nil {
			s.fail(fmt.Errorf("write state: %w", err))
		}
	}
}

// Flush queues f to be written.
func (s *Store) Flush(f *buffer.Frozen) { s.enqueue(func() error { return s.flush(f) }) }

// Await returns when another flush may be done.
func (s *Store) Await() {
	select {
	case <-s.flushed:
	case <-s.ctx.Done():
		s.opts.Unwind(context.Cause(s.ctx))
	}
}

func (s *Store) flush(f *buffer.Frozen) error {
	ingestions := make(map[*instance]*ingestion, len(s.instances))
	for _, in := range s.instances {
		ingestions[in] = &ingestion{to: in}
		defer ingestions[in].closeTable() //nolint:errcheck // only left open by an earlier error
		if err := s.awaitCompaction(in); err != nil {
			return err
		}
		ingestions[in].span = in.fragmented()
	}
	var g *ingestion
	for change := range f.Changes() {
		if in := s.owner[change.Key[0]]; g == nil || g.to != in {
			g = ingestions[in]
		}
		if err := g.add(change.Key, change.Value, change.Deleted); err != nil {
			return err
		}
	}
	for _, g := range ingestions {
		if err := g.finish(); err != nil {
			return err
		}
	}
	s.refresh()
	f.Done()
	signal(s.flushed)
	return nil
}

func (s *Store) refresh() {
	s.reading.Lock()
	defer s.reading.Unlock()
	for _, in := range s.instances {
		in.refresh()
	}
}

// fragmented reports whether the instance has too many small tables. Pebble
// never merges tables that do not overlap, as flushes of a few keys do not.
func (in *instance) fragmented() bool {
	if in.db == nil {
		return false
	}
	total := in.db.Metrics().Total()
	return total.TablesCount > 8+total.TablesSize/(tableSize/16)
}

func (s *Store) awaitCompaction(in *instance) error {
	for in.db != nil && in.db.Metrics().Levels[0].Sublevels >= maxDepth {
		in.scheduler.release()
		select {
		case <-s.compacted:
		case <-time.After(100 * time.Millisecond): // the event comes before the new version
		case <-s.ctx.Done():
			return context.Cause(s.ctx)
		}
	}
	return nil
}

// Snapshot queues a snapshot of all that was flushed before. The function that
// it returns waits for it, and must be called. Each file holds a reference.
func (s *Store) Snapshot() func() ([]Snapshot, error) {
	done := make(chan []Snapshot, 1)
	s.enqueue(func() error {
		s.refresh() // an idle reader would pin tables that compaction has replaced
		var snapshots []Snapshot
		for _, in := range s.instances {
			if in.db == nil {
				continue
			}
			files, err := in.snapshot()
			if err != nil {
				return err
			}
			snapshots = append(snapshots, Snapshot{Groups: s.groupsOf(in), Surplus: in.surplus, Files: files})
			s.dropGarbage(in)
		}
		done <- snapshots
		return nil
	})
	return func() ([]Snapshot, error) {
		select {
		case snapshots := <-done:
			return snapshots, context.Cause(s.ctx)
		case <-s.ctx.Done():
			return nil, context.Cause(s.ctx)
		}
	}
}

// dropGarbage compacts an instance that is largely deleted. Pebble would wait
// for more writes first, and expired state may be followed by none.
func (s *Store) dropGarbage(in *instance) {
	m := in.db.Metrics()
	// The estimate runs low: it averages value sizes over the tombstones too.
	garbage, size := m.Table.Garbage.PointDeletionsBytesEstimate, uint64(m.Total().TablesSize)
	if garbage < 32<<10 || garbage < size/4 || in.surplus || m.Compact.NumInProgress > 0 || in.compacting.Swap(true) {
		return
	}
	in.scheduler.release()
	in.manual.Go(func() {
		defer in.compacting.Store(false)
		if err := in.db.Compact(in.fs.ctx, []byte{0}, groupEnd(255), false); err != nil {
			in.fail(err)
		}
	})
}
