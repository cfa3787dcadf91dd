// Package slow makes a folder behave like a distant bucket, for benchmarks:
// each request waits first, and no file is linked or opened by its path.
//
// Importing it registers locations of the form slow://20ms/absolute/path.
package slow

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"

	"github.com/weir-stream/weir/internal/bucket/folder"
)

const scheme = "slow"

func init() { blob.DefaultURLMux().RegisterBucket(scheme, opener{}) }

// URL returns a location for the folder dir that adds delay to every request.
func URL(dir string, delay time.Duration) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	u := url.URL{Scheme: scheme, Host: delay.String(), Path: filepath.ToSlash(dir)}
	return u.String(), nil
}

type opener struct{}

func (opener) OpenBucketURL(_ context.Context, u *url.URL) (*blob.Bucket, error) {
	delay, err := time.ParseDuration(u.Host)
	if err != nil || u.Path == "" {
		return nil, fmt.Errorf("want a delay and a folder (write %s://20ms/absolute/path)", scheme)
	}
	return blob.NewBucket(delayed{folder.New(distantFS{vfs.Default}, folder.URLPath(u)), delay}), nil
}

// distantFS hides from the driver that its files are local.
type distantFS struct{ vfs.FS }

func (f distantFS) Unwrap() vfs.FS { return f.FS }

type delayed struct {
	*folder.Driver
	delay time.Duration
}

// wait leaves it to the driver to report that ctx has ended.
func (d delayed) wait(ctx context.Context) {
	select {
	case <-time.After(d.delay):
	case <-ctx.Done():
	}
}

func (d delayed) NewRangeReader(ctx context.Context, key string, offset, length int64, opts *driver.ReaderOptions) (driver.Reader, error) {
	d.wait(ctx)
	return d.Driver.NewRangeReader(ctx, key, offset, length, opts)
}

func (d delayed) NewTypedWriter(ctx context.Context, key, contentType string, opts *driver.WriterOptions) (driver.Writer, error) {
	d.wait(ctx)
	return d.Driver.NewTypedWriter(ctx, key, contentType, opts)
}

func (d delayed) ListPaged(ctx context.Context, opts *driver.ListOptions) (*driver.ListPage, error) {
	d.wait(ctx)
	return d.Driver.ListPaged(ctx, opts)
}

func (d delayed) Delete(ctx context.Context, key string, opts *driver.DeleteOptions) error {
	d.wait(ctx)
	return d.Driver.Delete(ctx, key, opts)
}
