package buckettest

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"gocloud.dev/blob/driver"

	"github.com/weir-stream/weir/internal/bucket/folder"
)

// A Kind is a kind of request.
type Kind string

// Put, Create and Link are all writes.
const (
	Read   Kind = "read"
	Write  Kind = "write"
	List   Kind = "list"
	Delete Kind = "delete"
)

// An Op is a request that is about to run.
type Op struct {
	Kind Kind
	Key  string // from the store's root; for List, the prefix
}

// A Fault is what goes wrong with a request.
type Fault int

const (
	// None lets the request run.
	None Fault = iota
	// FailBefore fails the request without running it.
	FailBefore
	// FailAfter runs the request and then reports an error, like a lost response.
	FailAfter
	// FailMidway fills the disk during a write and breaks off a read halfway.
	// Other requests fail without running.
	FailMidway
)

// ErrInjected is wrapped by the error of every [Fault].
var ErrInjected = errors.New("injected storage fault")

var errDiskFull = fmt.Errorf("%w: %w", ErrInjected, syscall.ENOSPC)

// Intercept has hook decide the fate of each later request, also on buckets
// that are already open; nil removes it. The hook runs on the request's
// goroutine and may use the store. It stalls the request by blocking, and
// should then return when ctx ends.
func (s *Store) Intercept(hook func(ctx context.Context, op Op) Fault) { s.hook.Store(&hook) }

// faulty puts the store's hook before a driver.
type faulty struct {
	*folder.Driver
	mount  mount
	prefix string
}

// intercept returns an error if the request must not run.
func (f faulty) intercept(ctx context.Context, kind Kind, key string) (Fault, error) {
	hook := f.mount.store.hook.Load()
	if err := f.mount.do(ctx.Err); err != nil || hook == nil || *hook == nil {
		return None, err
	}
	fault := (*hook)(ctx, Op{kind, f.prefix + key})
	if fault == FailBefore || fault == FailMidway && kind != Read && kind != Write {
		return fault, ErrInjected
	}
	return fault, nil
}

// outcome is what the caller hears of a request that ran.
func (f Fault) outcome(err error) error {
	if f == FailAfter {
		return ErrInjected
	}
	return err
}

func (f faulty) ListPaged(ctx context.Context, opts *driver.ListOptions) (*driver.ListPage, error) {
	fault, err := f.intercept(ctx, List, opts.Prefix)
	if err != nil {
		return nil, err
	}
	page, err := f.Driver.ListPaged(ctx, opts)
	return page, fault.outcome(err)
}

func (f faulty) Delete(ctx context.Context, key string, opts *driver.DeleteOptions) error {
	fault, err := f.intercept(ctx, Delete, key)
	if err != nil {
		return err
	}
	return fault.outcome(f.Driver.Delete(ctx, key, opts))
}

func (f faulty) NewRangeReader(ctx context.Context, key string, offset, length int64, opts *driver.ReaderOptions) (driver.Reader, error) {
	fault, err := f.intercept(ctx, Read, key)
	if err = fault.outcome(err); err != nil { // Reading has no effect to run for.
		return nil, err
	}
	r, err := f.Driver.NewRangeReader(ctx, key, offset, length, opts)
	if err != nil || fault == None {
		return r, err
	}
	size := r.Attributes().Size - offset
	if length >= 0 {
		size = min(size, length)
	}
	return &brokenReader{r, size / 2}, nil
}

type brokenReader struct {
	driver.Reader
	left int64
}

func (r *brokenReader) Read(p []byte) (int, error) {
	if r.left <= 0 {
		return 0, ErrInjected
	}
	n, err := r.Reader.Read(p[:min(int64(len(p)), r.left)])
	r.left -= int64(n)
	return n, err
}

func (f faulty) NewTypedWriter(ctx context.Context, key, contentType string, opts *driver.WriterOptions) (driver.Writer, error) {
	fault, err := f.intercept(ctx, Write, key)
	if err != nil {
		return nil, err
	}
	d := f.Driver
	if fault == FailMidway {
		d = folder.New(fullDisk{f.mount}, "/"+f.prefix)
	}
	w, err := d.NewTypedWriter(ctx, key, contentType, opts)
	if err != nil {
		return nil, err
	}
	return faultyWriter{w, fault}, nil
}

type faultyWriter struct {
	driver.Writer
	fault Fault
}

func (w faultyWriter) Close() error { return w.fault.outcome(w.Writer.Close()) }

// fullDisk makes files that take half of a write and cannot be synced, so that
// it is the driver that has to cope.
type fullDisk struct{ mount }

func (d fullDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := d.mount.Create(name, category)
	return fullFile{f}, err
}

type fullFile struct{ vfs.File }

func (f fullFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p[:len(p)/2])
	return n, errors.Join(err, errDiskFull)
}

func (fullFile) Sync() error { return errDiskFull }
