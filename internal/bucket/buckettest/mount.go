package buckettest

import (
	"bytes"
	"errors"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrCrashed is the failure of a bucket that was opened before a crash.
var ErrCrashed = errors.New("the store crashed")

// A mount is the disk as one process sees it: each call that the driver makes
// happens wholly before the next crash, or fails.
type mount struct {
	*vfs.MemFS
	store *Store
}

func (m mount) do(call func() error) error {
	m.store.mu.RLock()
	defer m.store.mu.RUnlock()
	if m.store.disk != m.MemFS {
		return ErrCrashed
	}
	return call()
}

func get[T any](m mount, call func() (T, error)) (result T, err error) {
	err = m.do(func() error {
		result, err = call()
		return err
	})
	return result, err
}

func (m mount) file(open func() (vfs.File, error)) (vfs.File, error) {
	f, err := get(m, open)
	if err != nil {
		return nil, err
	}
	return mountedFile{f, m}, nil
}

func (m mount) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return m.file(func() (vfs.File, error) {
		f, err := m.MemFS.Create(name, category)
		if err == nil {
			_, err = f.Write(nil) // MemFS dates a file only when it is written.
		}
		return f, err
	})
}

func (m mount) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	return m.file(func() (vfs.File, error) { return m.MemFS.Open(name, opts...) })
}

func (m mount) OpenDir(name string) (vfs.File, error) { return m.Open(name) }

func (m mount) Stat(name string) (vfs.FileInfo, error) {
	return get(m, func() (vfs.FileInfo, error) { return m.MemFS.Stat(name) })
}

func (m mount) List(dir string) ([]string, error) {
	return get(m, func() ([]string, error) { return m.MemFS.List(dir) })
}

func (m mount) Link(from, to string) error {
	return m.do(func() error { return m.MemFS.Link(from, to) })
}

func (m mount) Remove(name string) error {
	return m.do(func() error { return m.MemFS.Remove(name) })
}

func (m mount) MkdirAll(dir string, perm os.FileMode) error {
	return m.do(func() error { return m.MemFS.MkdirAll(dir, perm) })
}

// Rename runs alone, because MemFS unlinks the old name before it links the
// new one, and the directory could be pruned in between.
func (m mount) Rename(from, to string) error {
	m.store.mu.Lock()
	defer m.store.mu.Unlock()
	if m.store.disk != m.MemFS {
		return ErrCrashed
	}
	return m.MemFS.Rename(from, to)
}

type mountedFile struct {
	vfs.File
	mount mount
}

// Write copies p, which MemFS overwrites in builds with the race detector.
func (f mountedFile) Write(p []byte) (int, error) {
	return get(f.mount, func() (int, error) { return f.File.Write(bytes.Clone(p)) })
}

func (f mountedFile) ReadAt(p []byte, offset int64) (int, error) {
	return get(f.mount, func() (int, error) { return f.File.ReadAt(p, offset) })
}

func (f mountedFile) Sync() error { return f.mount.do(f.File.Sync) }
