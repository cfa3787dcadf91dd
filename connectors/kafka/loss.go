package kafka

import (
	"errors"
	"fmt"
)

// ErrLost is the cause of stopping because a partition no longer holds what the
// job's position in it relies on. See [SkipLost].
var ErrLost = errors.New("messages are lost")

// A loss says what is missing from a partition.
type loss struct {
	partition partition
	what      string
	resume    int64 // where reading could go on, or nowhere
}

const nowhere = -1

func (l *loss) Error() string { return fmt.Sprintf("%v from %v: %s", ErrLost, l.partition, l.what) }
func (l *loss) Unwrap() error { return ErrLost }

func (l *loss) refusal() error {
	return refusal("%w (to go on without them, add the option kafka.SkipLost)", l)
}

func expired(p partition, next, start int64) *loss {
	return &loss{p, fmt.Sprintf("offsets %d to %d were deleted before they were read", next, start-1), start}
}

func truncated(p partition, next, end int64) *loss {
	return &loss{p, fmt.Sprintf("the broker has dropped offsets %d to %d, which were read already, and will use them again", end, next-1), end}
}

// ended is for a partition of which nothing more can be read.
func ended(p partition, next int64, why string) *loss {
	return &loss{p, fmt.Sprintf("offsets from %d on were not read, and %s", next, why), nowhere}
}

const (
	topicDeleted   = "the topic was deleted"
	topicRecreated = "the topic was deleted and created again"
	topicDropped   = "the source no longer names the topic"
)

// loss returns what a reader at next has lost, or nil.
func (b bounds) loss(p partition, next int64) *loss {
	switch {
	case next < b.start:
		return expired(p, next, b.start)
	case next > b.end:
		return truncated(p, next, b.end)
	}
	return nil
}
