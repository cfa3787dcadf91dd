package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// A disk is a tree in the file system. A bucket would not do: it lists hidden
// folders too, and refuses names that are not UTF-8.
type disk struct {
	root string
	only string // the one file, if the location names one
	glob glob
}

func openDisk(location string) (*disk, error) {
	d := &disk{root: location}
	info, err := os.Stat(location)
	if err == nil && !info.IsDir() {
		d.root, d.only = filepath.Dir(location), filepath.Base(location)
	}
	// What exists is taken as it is written, and the rest is the glob.
	for err != nil && isPattern(d.root) {
		d.glob, d.root = slices.Insert(d.glob, 0, filepath.Base(d.root)), filepath.Dir(d.root)
		_, err = os.Stat(d.root)
	}
	if errors.Is(err, fs.ErrNotExist) || len(d.glob) > 0 && !isPattern(d.glob[0]) {
		return nil, fmt.Errorf("input %s: %w (check the path)", location, fs.ErrNotExist)
	} else if err != nil {
		return nil, fmt.Errorf("input: %w", err)
	}
	return d, d.glob.check()
}

func (d *disk) list(ctx context.Context) (map[string]stamp, error) {
	found := map[string]stamp{}
	return found, d.walk(ctx, d.only, nil, found)
}

// walk follows symbolic links, except those that lead back to a folder above.
func (d *disk) walk(ctx context.Context, name string, above []fs.FileInfo, found map[string]stamp) error {
	at := d.show(name)
	info, err := os.Stat(at)
	switch {
	case errors.Is(err, fs.ErrNotExist) && name != "":
		if _, err := os.Lstat(at); err == nil && d.glob.selects(name, false) {
			return fmt.Errorf("input %s is a link to nothing (mend or remove it)", at)
		}
		return nil // removed since its folder was read
	case err != nil:
		return fmt.Errorf("list input: %w", err)
	case !info.IsDir() && name != d.only && !d.glob.selects(name, false):
		return nil
	case info.Mode().IsRegular():
		found[name] = stampOf(info)
		return nil
	case !info.IsDir():
		return fmt.Errorf("input %s is a pipe or a device, which cannot be read again after a crash (save it to a file)", at)
	case slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) }):
		return nil
	}
	entries, err := os.ReadDir(at)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("list input: %w", err)
	}
	for _, e := range entries {
		if child := path.Join(name, e.Name()); d.glob.selects(child, true) {
			if err := d.walk(ctx, child, append(above, info), found); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

func (d *disk) stat(_ context.Context, name string) (stamp, error) {
	info, err := os.Stat(d.show(name))
	if err != nil {
		return stamp{}, err
	}
	return stampOf(info), nil
}

func (d *disk) open(_ context.Context, name string, offset int64) (io.ReadCloser, error) {
	f, err := os.Open(d.show(name))
	if err != nil {
		return nil, err
	}
	if offset > 0 {
		if _, err := f.Seek(offset, io.SeekStart); err != nil {
			return nil, errors.Join(err, f.Close())
		}
	}
	return f, nil
}

func (d *disk) show(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }
func (d *disk) close() error            { return nil }
