package files

import (
	"time"

	"github.com/weir-stream/weir/runtime"
)

const (
	// maxJoined bounds the segments held back, which every checkpoint must list.
	maxJoined = 1024
	// linkSize is the size from which a segment is worth a file of its own,
	// which needs no copy, unless the user asked to wait for larger files.
	linkSize = 1 << 20
)

type rolling struct {
	size int64
	age  time.Duration
}

// group cuts the segments into runs, each of which becomes one file to a folder.
// Only the last run may wait, so files are published in the order of their names.
func (r rolling) group(segments []runtime.Segment, now time.Time, last bool) (groups [][]runtime.Segment) {
	var (
		run     []runtime.Segment
		runKind kind
		size    int64 // of the run's largest file, at most
		due     bool
	)
	cut := func() {
		if len(run) > 0 {
			groups = append(groups, run)
		}
		run, size, due = nil, 0, false
	}
	for _, s := range segments {
		l, err := labelOf(s) // publishing reports the error
		adds := s.Size - l.HeaderSize
		if l.Pack {
			adds = l.Largest
		}
		alone := err != nil || r.age == 0 && !l.Pack && s.Size >= linkSize
		if alone || l.kind != runKind || l.HeaderSize+size+adds > r.size {
			cut()
		}
		run, runKind, size = append(run, s), l.kind, size+adds
		// A clock that was set back must not hold output for longer.
		due = due || now.Sub(s.Started).Abs() >= r.age
		if alone || l.HeaderSize+size >= r.size || len(run) == maxJoined {
			cut()
		}
	}
	if due || last {
		cut()
	}
	return groups
}
