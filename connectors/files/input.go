package files

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/internal/bucket"
	"github.com/weir-stream/weir/runtime"
)

// cheapCheck is how much of an unfinished file is checked whatever its stamp says.
const cheapCheck = 8 << 20

// An input is a source's location, and what was last seen there.
type input struct {
	sourceConfig
	location   string
	splittable func(format.File) (bool, error)

	mu      sync.Mutex
	tree    tree             // open from the first listing until Run ends
	listed  map[string]stamp // replaced, never changed
	checked map[string]stamp // finished files that matched their checksums
	planned map[string]plan  // by split, until it is read
	reading context.Context  // of the last split begun; it ends with its attempt
}

// A plan is where a split is to be read from, in the file as it was then.
type plan struct {
	stamp stamp
	from  Position
}

// splits checks the files that are known and returns the ranges of new ones.
func (in *input) splits(ctx context.Context, known []split) ([]split, error) {
	before, err := in.list(ctx)
	if err != nil {
		return nil, err
	}
	if len(in.listed) == 0 && len(known) == 0 && !in.watching {
		return nil, runtime.Permanent(fmt.Errorf("input %s has no files: %w (check the path; names that start with . or _ are passed over)", bucket.Redact(in.location), fs.ErrNotExist))
	}
	files := byFile(known)
	for name, now := range in.listed {
		if files[name] == nil && (!in.watching || in.follows(name) || now == before[name] || now.olderThan(in.interval)) {
			files[name] = []split{}
		}
	}
	names := slices.Sorted(maps.Keys(files))
	found := make([][]split, len(names))
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(parallelRequests)
	for i, name := range names {
		now, listed := in.listed[name]
		f, ranges := file{in.tree, name, now}, files[name]
		switch {
		case len(ranges) == 0:
			g.Go(func() (err error) {
				found[i], err = in.add(ctx, f)
				return err
			})
		case !finished(ranges):
			if !in.running() { // or else the positions are stale, and the readers check
				g.Go(func() error { return in.resume(ctx, f, ranges, listed) })
			}
		case !listed:
		case in.follows(name):
			g.Go(func() (err error) {
				found[i], err = in.extend(ctx, f, ranges)
				return err
			})
		case !f.fits(ranges):
			g.Go(func() error { return in.recheck(ctx, f, ranges) })
		}
	}
	err = g.Wait()
	return slices.Concat(found...), err
}

// list lists the files, and returns the listing before.
func (in *input) list(ctx context.Context) (before map[string]stamp, err error) {
	t := in.tree
	if t == nil {
		if t, err = openTree(ctx, in.location); err != nil {
			return nil, err
		}
	}
	listed, err := t.list(ctx)
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.tree == nil {
		in.tree, in.checked, in.planned = t, map[string]stamp{}, map[string]plan{}
	}
	if before = in.listed; err == nil {
		in.listed = listed
	}
	return before, err
}

// byFile returns each file's ranges, in order.
func byFile(splits []split) map[string][]split {
	files := make(map[string][]split, len(splits))
	for _, s := range splits {
		name, index := parseID(s.ID)
		ranges := files[name]
		ranges = append(ranges, make([]split, max(index+1-len(ranges), 0))...)
		ranges[index], files[name] = s, ranges
	}
	return files
}

func finished(ranges []split) bool {
	return !slices.ContainsFunc(ranges, func(s split) bool { return !s.Done })
}

func (in *input) running() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.reading != nil && in.reading.Err() == nil
}

// add returns the ranges of a new file. Their number is a power of two, which shares out evenly.
func (in *input) add(ctx context.Context, f file) ([]split, error) {
	n := int64(1)
	for n < maxRanges && in.rangeSize > 0 && f.size/(2*n) >= in.rangeSize && !in.following {
		n *= 2
	}
	if n > 1 {
		splittable, err := in.splittable(format.File{Name: f.String(), Open: func(offset int64) (io.ReadCloser, error) { return f.open(ctx, offset) }})
		if err != nil {
			return nil, err
		} else if !splittable {
			n = 1
		}
	}
	ranges, err := f.cut(ctx, n)
	in.plan(f, ranges, false)
	return ranges, err
}

// resume checks a file that an attempt is to go on with.
func (in *input) resume(ctx context.Context, f file, ranges []split, listed bool) error {
	var read int64
	for _, r := range ranges {
		read += r.Position.Length
	}
	if !listed {
		if compressed(f.name) || read < ranges[len(ranges)-1].Position.Size {
			return f.missing()
		}
		for i := range ranges { // all of it was read, so it may go
			ranges[i].Position.End = ranges[i].Position.offset()
		}
	} else if !f.fits(ranges) || read > 0 && read <= cheapCheck {
		if err := f.refit(ctx, ranges); err != nil {
			return err
		}
	}
	in.plan(f, ranges, true)
	return nil
}

// extend returns a range that follows a file that was once read to its end.
func (in *input) extend(ctx context.Context, f file, ranges []split) ([]split, error) {
	ranges = append(ranges, split{ID: splitID(f.name, len(ranges))})
	if err := f.refit(ctx, ranges); err != nil {
		return nil, err
	}
	in.plan(f, ranges, false)
	return ranges[len(ranges)-1:], nil
}

// recheck checks a finished file whose stamp proves nothing.
func (in *input) recheck(ctx context.Context, f file, ranges []split) error {
	in.mu.Lock()
	checked, ok := in.checked[f.name]
	in.mu.Unlock()
	if ok && checked == f.stamp {
		return nil
	}
	lasting := f.olderThan(clockGrain)
	if err := f.refit(ctx, ranges); err != nil || !lasting {
		return err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.checked[f.name] = f.stamp
	return nil
}

// plan notes where ranges are to be read from, since the runtime's own
// positions cannot be changed. Those of a resumed file stay once reading has begun.
func (in *input) plan(f file, ranges []split, resumed bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if resumed && in.reading != nil && in.reading.Err() == nil {
		return
	}
	for _, r := range ranges {
		if !r.Done {
			in.planned[r.ID] = plan{f.stamp, r.Position}
		}
	}
}

// begin returns a split's file and where to read it from.
func (in *input) begin(ctx context.Context, s split) (file, Position) {
	in.mu.Lock()
	defer in.mu.Unlock()
	name, _ := parseID(s.ID)
	p := in.planned[s.ID]
	delete(in.planned, s.ID)
	in.reading = ctx
	return file{in.tree, name, p.stamp}, p.from
}

// latest returns what the last listing said of a file.
func (in *input) latest(name string) (stamp, bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	s, ok := in.listed[name]
	return s, ok
}

func (in *input) describe(s split) string {
	in.mu.Lock()
	f := file{tree: in.tree}
	in.mu.Unlock()
	if f.name, _ = parseID(s.ID); f.tree == nil {
		return f.name
	}
	if s.Position.Lines == 0 {
		return f.String()
	}
	ctx, cancel := context.WithTimeout(context.Background(), describeTimeout)
	defer cancel()
	before, err := f.linesBefore(ctx, s.Position.Start)
	if err != nil {
		return fmt.Sprintf("%s, line %d counted from byte %d", f, s.Position.Lines, s.Position.Start)
	}
	return f.line(before + s.Position.Lines)
}

func (in *input) close() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	t := in.tree
	if in.tree, in.listed, in.reading = nil, nil, nil; t == nil {
		return nil
	}
	return t.close()
}
