package folder

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// anchor makes the path to dir durable. That dir exists proves nothing, since
// its maker may have been killed before syncing. But every writer anchors
// before it publishes, so a published file that is still there is a witness.
func (d *Driver) anchor(dir string) error {
	if witness, ok := d.witnesses.Load(dir); ok {
		if _, err := d.fs.Stat(witness.(string)); err == nil {
			return nil
		}
	}
	for dir != d.root {
		dir = d.fs.PathDir(dir)
		if err := d.sync(dir); err != nil {
			return err
		}
	}
	if d.rootAnchored.Load() {
		return nil
	}
	for parent := d.fs.PathDir(dir); parent != dir; dir, parent = parent, d.fs.PathDir(parent) {
		// Above the root may be directories that are not ours to read, or on a
		// read-only file system. We made nothing in those.
		err := d.sync(parent)
		if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.EROFS) {
			return err
		}
	}
	d.rootAnchored.Store(true)
	return nil
}

// remove durably removes a file, and the directories that it leaves empty.
func (d *Driver) remove(name string) error {
	// Opened first, since the emptied directory may be pruned and made anew.
	dir := d.fs.PathDir(name)
	f, err := d.fs.OpenDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return unlessGone(d.syncNearest(dir))
	} else if err != nil {
		return err
	}
	if err = unlessGone(d.fs.Remove(name)); err == nil {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	d.prune(dir)
	return nil
}

// prune removes dir and its parents below the root, for as long as they are empty.
func (d *Driver) prune(dir string) {
	rmdir := d.fs.Remove
	if vfs.Root(d.fs) == vfs.Default {
		rmdir = syscall.Rmdir // Remove would take a symbolic link to a full directory.
	}
	for ; dir != d.root && rmdir(dir) == nil; dir = d.fs.PathDir(dir) {
		d.witnesses.Delete(dir)
	}
}

// syncNearest syncs dir or, if it was pruned, the parent that it left.
func (d *Driver) syncNearest(dir string) error {
	err := d.sync(dir)
	if dir != d.root && errors.Is(err, fs.ErrNotExist) {
		return d.syncNearest(d.fs.PathDir(dir))
	}
	return err
}

func (d *Driver) sync(dir string) error {
	f, err := d.fs.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
