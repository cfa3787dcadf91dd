package files

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/runtime"
)

const (
	// maxRanges is small since an error in a range counts the lines before it.
	maxRanges = 16
	// maxMisses bounds the search for a range in a file that repeats itself.
	maxMisses = 64
)

// cut divides a new file into n ranges, or fewer if its lines are very long.
func (f file) cut(ctx context.Context, n int64) ([]split, error) {
	ranges := []split{{ID: f.name, Position: Position{End: toEnd}}}
	for i := int64(1); i < n; i++ {
		last := &ranges[len(ranges)-1].Position
		start, err := f.lineStart(ctx, max(f.size/n*i, last.Start+1))
		if err != nil {
			return nil, err
		}
		if start >= f.size {
			break
		}
		last.End = start
		ranges = append(ranges, split{ID: splitID(f.name, len(ranges)), Position: Position{Start: start, End: toEnd}})
	}
	for i := range ranges {
		ranges[i].Position.setStamp(f.stamp)
	}
	return ranges, nil
}

// fits reports whether the ranges were made for the file as it is, and cover it.
func (f file) fits(ranges []split) bool {
	var next int64
	for _, r := range ranges {
		if !r.Position.hasStamp(f.stamp) || r.Position.Start != next {
			return false
		}
		next = r.Position.End
	}
	return next == toEnd
}

// refit moves a file's ranges to where they are now.
//
// The file is stretches that were read, with unread gaps between them. Mending a
// bad record changes a gap, and so moves every stretch after it. Once each
// stretch is found again, the gaps are exactly what is left to read. If a stretch
// occurs twice, either will do: the same records are left.
func (f file) refit(ctx context.Context, ranges []split) error {
	var (
		end   int64                       // of the last stretch
		gap   bool                        // an unfinished range may follow it
		loose = make([]bool, len(ranges)) // the range has read nothing, and may start anywhere in its gap
		hints = make([]int64, len(ranges))
		shift int64
	)
	for i := range ranges {
		p, done := &ranges[i].Position, ranges[i].Done
		if p.Length == 0 {
			hints[i], loose[i] = p.Start+shift, gap
			p.Start, gap = end, gap || !done
			continue
		}
		start, err := f.find(ctx, *p, end, gap, p.Start+shift)
		if err != nil {
			return err
		}
		shift, p.Start = start-p.Start, start
		end, gap = p.offset(), !done
	}
	next, err := f.endAfter(ctx, end, gap)
	if err != nil {
		return err
	}
	for i := range slices.Backward(ranges) {
		p := &ranges[i].Position
		p.End = next
		p.setStamp(f.stamp)
		if ranges[i].Done && p.Length == 0 {
			continue
		}
		if loose[i] {
			if p.Start, err = f.lineStart(ctx, max(p.Start, hints[i])); err != nil {
				return err
			}
			if next != toEnd {
				p.Start = min(p.Start, next)
			}
		}
		next = p.Start
	}
	return nil
}

// find returns where the stretch that p has read starts: at from, or with a gap
// at any line after it, and probably at hint.
func (f file) find(ctx context.Context, p Position, from int64, gap bool, hint int64) (int64, error) {
	guesses := []int64{from}
	if gap {
		guesses = []int64{hint, p.Start + f.size - p.Size, from}
	}
	for _, start := range slices.Compact(guesses) {
		if start < from {
			continue
		}
		if start > from {
			if line, err := f.lineStart(ctx, start); err != nil {
				return 0, err
			} else if line != start {
				continue
			}
		}
		if ok, err := f.holds(ctx, p, start); ok || err != nil {
			return start, err
		}
	}
	if !gap {
		return 0, f.changed()
	}
	var (
		start  int64
		found  bool
		failed error
		misses int
	)
	err := f.eachLine(ctx, from+1, func(line int64, head []byte) bool {
		if checksum(0, head[:min(int64(len(head)), p.Length)]) == p.Head {
			start, misses = line, misses+1
			found, failed = f.holds(ctx, p, line)
		}
		return !found && failed == nil && misses < maxMisses
	})
	if err = errors.Join(err, failed); err == nil && !found {
		err = f.changed()
	}
	return start, err
}

// endAfter returns the End of a file's last range, given where its last stretch
// ends and whether any range is left to read what follows.
func (f file) endAfter(ctx context.Context, end int64, gap bool) (int64, error) {
	if end == 0 && gap {
		return toEnd, nil
	}
	around, err := f.bytesAt(ctx, max(end-1, 0), 4)
	if err != nil {
		return 0, err
	}
	rest := string(around[min(end, 1, int64(len(around))):])
	switch {
	case end > 0 && (rest == "\n" || rest == "\r\n") && around[0] != '\n':
		return end, nil // an editor has only ended the last line
	case rest != "" && !gap:
		return 0, runtime.Permanent(fmt.Errorf("%s: %w", f, grownError{}))
	}
	return toEnd, nil
}

type grownError struct{}

func (grownError) Error() string {
	return "file has grown since it was read to its end (put new records in a new file, or use files.Follow)"
}

func (grownError) Unwrap() error { return format.ErrChanged }
