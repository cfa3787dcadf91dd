// Package folder is a gocloud blob driver for a directory. Unlike gocloud's
// own, it syncs what it writes, creates exclusively across processes, and never
// skips what it cannot list.
//
// An object is one plain file, so other programs can read it. Directories are
// made by the first write into them and removed with their last object.
package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"
)

var errAbsent = errors.New("no such object")

// A Driver keeps objects below one directory. It is safe for concurrent use.
type Driver struct {
	fs   vfs.FS
	root string

	rootAnchored atomic.Bool
	witnesses    sync.Map // directory to the file last published there; see anchor
}

// Open returns a driver for a directory of the operating system.
func Open(path string) (*Driver, error) {
	root, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return New(vfs.Default, root), nil
}

// New returns a driver for the absolute path root, which need not exist.
func New(fsys vfs.FS, root string) *Driver { return &Driver{fs: fsys, root: fsys.PathJoin(root)} }

// URLPath returns the operating system's form of a URL's path.
func URLPath(u *url.URL) string {
	if drive := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(drive) != "" {
		return filepath.FromSlash(drive)
	}
	return filepath.FromSlash(u.Path)
}

// CheckKey refuses a key that would leave the root or name a temporary file.
func CheckKey(key string) error {
	if _, err := filepath.Localize(key); err != nil || key == "." {
		return errors.New(`invalid name (use UTF-8 elements between single slashes, none of them "." or "..")`)
	}
	if strings.Contains("/"+key, "/"+tempPrefix) {
		return fmt.Errorf("invalid name (%s is reserved for temporary files)", tempPrefix)
	}
	return nil
}

func (d *Driver) file(ctx context.Context, key string) (string, error) {
	return d.fs.PathJoin(d.root, key), errors.Join(ctx.Err(), CheckKey(key))
}

// Path returns the file of key, if the operating system can open it.
func (d *Driver) Path(key string) (string, bool) {
	if d.fs != vfs.Default || key != "" && CheckKey(key) != nil {
		return "", false
	}
	return d.fs.PathJoin(d.root, key), true
}

// NewRangeReader implements [driver.Bucket].
func (d *Driver) NewRangeReader(ctx context.Context, key string, offset, length int64, _ *driver.ReaderOptions) (driver.Reader, error) {
	name, err := d.file(ctx, key)
	if err != nil {
		return nil, err
	}
	f, err := d.fs.Open(name)
	if err != nil {
		return nil, absent(nil, err)
	}
	info, err := f.Stat()
	if err := absent(info, err); err != nil {
		f.Close()
		return nil, err
	}
	if length < 0 {
		length = max(info.Size()-offset, 0)
	}
	return &reader{
		ctx: ctx, file: f, section: io.NewSectionReader(f, offset, length),
		attributes: driver.ReaderAttributes{Size: info.Size(), ModTime: info.ModTime()},
	}, nil
}

// absent turns a lookup that found no file into errAbsent.
func absent(info fs.FileInfo, err error) error {
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return errAbsent
	}
	return err
}

type reader struct {
	ctx        context.Context
	file       vfs.File
	section    *io.SectionReader
	attributes driver.ReaderAttributes
}

func (r *reader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.section.Read(p)
}

func (r *reader) Close() error                         { return r.file.Close() }
func (r *reader) Attributes() *driver.ReaderAttributes { return &r.attributes }
func (r *reader) As(any) bool                          { return false }

// Delete implements [driver.Bucket].
func (d *Driver) Delete(ctx context.Context, key string, _ *driver.DeleteOptions) error {
	name, err := d.file(ctx, key)
	if err != nil {
		return err
	}
	switch err := absent(d.fs.Stat(name)); {
	case err == nil:
		return d.remove(name)
	case !errors.Is(err, errAbsent):
		return err
	}
	// An earlier delete may have failed, or been killed, before it synced.
	return cmp.Or(unlessGone(d.syncNearest(d.fs.PathDir(name))), errAbsent)
}

// As implements [driver.Bucket]: it yields the *Driver.
func (d *Driver) As(target any) bool {
	p, ok := target.(**Driver)
	if ok {
		*p = d
	}
	return ok
}

// ErrorCode implements [driver.Bucket].
func (*Driver) ErrorCode(err error) gcerrors.ErrorCode {
	switch {
	case errors.Is(err, errAbsent):
		return gcerrors.NotFound
	case errors.Is(err, ErrTaken):
		return gcerrors.FailedPrecondition
	}
	return gcerrors.Unknown
}

// ErrorAs implements [driver.Bucket].
func (*Driver) ErrorAs(err error, target any) bool { return errors.As(err, target) }

// Close implements [driver.Bucket].
func (*Driver) Close() error { return nil }

// Attributes is unsupported: a folder keeps no metadata.
func (*Driver) Attributes(context.Context, string) (*driver.Attributes, error) {
	return nil, errors.ErrUnsupported
}

// Copy is unsupported.
func (*Driver) Copy(context.Context, string, string, *driver.CopyOptions) error {
	return errors.ErrUnsupported
}

// SignedURL is unsupported.
func (*Driver) SignedURL(context.Context, string, *driver.SignedURLOptions) (string, error) {
	return "", errors.ErrUnsupported
}
