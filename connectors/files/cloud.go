package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/weir-stream/weir/internal/bucket"
	"github.com/weir-stream/weir/runtime"
)

// A cloud is a tree in a bucket. Its failures count as outages.
type cloud struct {
	bucket *bucket.Bucket // at its root
	prefix string         // of every key, with its slash
	only   string         // the one object, if the location names one
	glob   glob
}

// openCloud takes a URL that the bucket package has accepted.
func openCloud(ctx context.Context, location string) (_ *cloud, err error) {
	u, err := url.Parse(location)
	if err != nil {
		return nil, err
	}
	c, key := &cloud{}, strings.Trim(u.Path, "/")
	elements := strings.Split(key, "/")
	if i := slices.IndexFunc(elements, isPattern); i >= 0 {
		key, c.glob = path.Join(elements[:i]...), elements[i:]
	}
	if err := c.glob.check(); err != nil {
		return nil, err
	}
	mayBeObject := key != "" && c.glob == nil && !strings.HasSuffix(u.Path, "/")
	u.Path, u.RawPath = "", ""
	if c.bucket, err = bucket.Open(ctx, u.String()); err != nil {
		return nil, err
	}
	if mayBeObject {
		if _, err := c.stat(ctx, key); err == nil {
			c.prefix, c.only = path.Split(key)
			return c, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, errors.Join(err, c.close())
		}
	}
	if key != "" {
		c.prefix = key + "/"
	}
	return c, nil
}

func (c *cloud) list(ctx context.Context) (map[string]stamp, error) {
	return c.find(ctx, c.only, func(name string) bool { return name == c.only || c.only == "" && c.glob.selects(name, false) })
}

func (c *cloud) stat(ctx context.Context, name string) (stamp, error) {
	found, err := c.find(ctx, name, func(other string) bool { return other == name })
	if err == nil && len(found) == 0 {
		err = c.absent(name)
	}
	return found[name], err
}

func (c *cloud) find(ctx context.Context, prefix string, wanted func(name string) bool) (map[string]stamp, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*requestTimeout) // a listing takes many requests
	defer cancel()
	entries, err := c.bucket.List(ctx, c.prefix+prefix)
	found := map[string]stamp{}
	for _, e := range entries {
		if name := strings.TrimPrefix(e.Key, c.prefix); wanted(name) {
			found[name] = stamp{e.Size, e.Modified.UnixNano()}
		}
	}
	return found, runtime.Transient(err)
}

func (c *cloud) open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	r, err := c.bucket.Read(ctx, c.prefix+name, offset, -1)
	if errors.Is(err, bucket.ErrNotFound) {
		return nil, c.absent(name)
	} else if err != nil {
		return nil, runtime.Transient(err)
	}
	return download{r}, nil
}

type download struct{ io.ReadCloser }

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if !isEnd(err) {
		err = runtime.Transient(err)
	}
	return n, err
}

func (c *cloud) absent(name string) error { return fmt.Errorf("%s: %w", c.show(name), fs.ErrNotExist) }
func (c *cloud) show(name string) string  { return c.bucket.String() + "/" + c.prefix + name }
func (c *cloud) close() error             { return c.bucket.Close() }
