package stored

import (
	"context"
	"io"
	"iter"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	tailFetchers = 32 // tails are small, so latency limits them
	downloaders  = 4
	// tailShare covers a table's footer, index and filter, which every first read needs.
	tailShare = 40
)

// A Remote is where a restored checkpoint's objects are.
type Remote interface {
	// Read hands a range of an object to consume, again and again until both succeed.
	Read(ctx context.Context, name string, offset, length int64, consume func(io.Reader) error) error
	// Describe returns an object's full address, for errors.
	Describe(name string) string
}

// A Restore brings a checkpoint's objects into a [Dir] while they are in use.
type Restore struct {
	Remote  Remote
	Objects iter.Seq[*Object]
	// Rename gives the objects new names, in place, because they will be stored
	// at another location than the one that they come from.
	Rename bool

	dir         *Dir
	files       map[string]*file
	done, total atomic.Int64
}

// An Arrival says how and when an object became local.
type Arrival struct {
	Recovered bool      // from an earlier attempt's folder
	At        time.Time // zero if it never did
}

func (r *Restore) adopt(d *Dir, leftovers []scratch) {
	r.dir, r.files = d, map[string]*file{}
	byOrigin := map[string]*file{}
	for o := range r.Objects {
		if o.IsInline() {
			continue
		}
		f := byOrigin[o.Name]
		if f == nil {
			f = &file{dir: d, object: *o, refs: 1, origin: o.Name, remote: r.Remote}
			if r.Rename {
				f.object.Name = d.NewName()
			}
			for _, old := range leftovers {
				if d.opts.Recover && !f.leftover {
					f.leftover = os.Rename(filepath.Join(old.path, f.origin), d.path(f.object.Name)) == nil
				}
			}
			byOrigin[f.origin], d.files[f.object.Name], r.files[f.object.Name] = f, f, f
			r.total.Add(o.Size)
		}
		o.Name = f.object.Name
	}
}

// Download makes every object local and verifies it, tails first. The restore
// holds a reference to each object until [Restore.Release].
func (r *Restore) Download() error {
	err := r.each(tailFetchers, func(f *file) error {
		if f.leftover {
			return nil
		}
		tail := f.object.Size/tailShare + blockSize
		_, err := f.fill(max(0, f.object.Size-tail), tail)
		return err
	})
	if err != nil {
		return err
	}
	return r.each(downloaders, func(f *file) error {
		defer r.done.Add(f.object.Size)
		return f.fetch()
	})
}

func (r *Restore) each(limit int, do func(*file) error) error {
	g, ctx := errgroup.WithContext(r.dir.ctx)
	g.SetLimit(limit)
	for _, f := range r.files {
		if ctx.Err() != nil {
			break
		}
		g.Go(func() error { return do(f) })
	}
	if err := g.Wait(); err != nil {
		return err
	}
	return context.Cause(r.dir.ctx)
}

// Release drops the restore's own references.
func (r *Restore) Release() {
	for _, f := range r.files {
		r.dir.Release(f.object)
	}
}

// Progress returns how many bytes are verified, of how many.
func (r *Restore) Progress() (done, total int64) { return r.done.Load(), r.total.Load() }

// Waited returns how long readers have waited for bytes that were not local.
func (r *Restore) Waited() time.Duration { return time.Duration(r.dir.waited.Load()) }

// Arrival says how o, which is not inline, became local.
func (r *Restore) Arrival(o Object) Arrival {
	if f := r.files[o.Name]; f != nil && f.whole.Load() {
		return f.arrival
	}
	return Arrival{}
}

// Describe returns the address that o was restored from, or its name.
func (d *Dir) Describe(o Object) string {
	if f, err := d.file(o); err == nil && f.remote != nil {
		return f.remote.Describe(f.origin)
	}
	return o.Name
}
