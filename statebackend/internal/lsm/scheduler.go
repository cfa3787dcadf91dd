package lsm

import (
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
)

// A scheduler lets an instance run one compaction at a time, and none while it
// is held. Opening waits for the compactions that it starts, so a restored
// instance is held until it is written to. Unlike Pebble's own, it never polls.
type scheduler struct {
	db      pebble.DBForCompaction
	held    atomic.Bool
	running atomic.Bool
	refused atomic.Bool // one was asked for while the slot was taken

	granting sync.Mutex
	closed   bool
}

func (s *scheduler) Register(_ int, db pebble.DBForCompaction) { s.db = db }

func (s *scheduler) Unregister() {
	s.held.Store(true)
	s.granting.Lock()
	defer s.granting.Unlock()
	s.closed = true
}

func (s *scheduler) TrySchedule() (bool, pebble.CompactionGrantHandle) {
	s.refused.Store(true)
	if s.held.Load() || s.running.Swap(true) {
		return false, nil
	}
	return true, s
}

func (s *scheduler) Done() {
	s.running.Store(false)
	s.grant()
}

func (s *scheduler) release() {
	if s.held.Swap(false) {
		s.grant()
	}
}

func (s *scheduler) grant() {
	s.granting.Lock()
	defer s.granting.Unlock()
	for !s.closed && !s.running.Swap(true) {
		s.refused.Store(false)
		if waiting, _ := s.db.GetWaitingCompaction(); waiting && s.db.Schedule(s) {
			return
		}
		if s.running.Store(false); !s.refused.Load() {
			return
		}
	}
}

func (*scheduler) UpdateGetAllowedWithoutPermission()                {}
func (*scheduler) Started()                                          {}
func (*scheduler) MeasureCPU(pebble.CompactionGoroutineKind)         {}
func (*scheduler) CumulativeStats(pebble.CompactionGrantHandleStats) {}
