// Package buckettest provides a location in memory that can crash, stall and
// fail. It runs the real folder driver, starts no goroutines, and works inside
// a [testing/synctest] bubble.
package buckettest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"

	"github.com/weir-stream/weir/internal/bucket/folder"
)

const scheme = "buckettest"

// stores finds a live *Store by the host of its URL.
var stores sync.Map

func init() { blob.DefaultURLMux().RegisterBucket(scheme, opener{}) }

// A Store is one disk. It is safe for concurrent use.
type Store struct {
	t    testing.TB
	host string
	hook atomic.Pointer[func(context.Context, Op) Fault]

	mu   sync.RWMutex // Crash excludes every use of the disk
	disk *vfs.MemFS
}

// New returns an empty store that lasts until the test ends.
func New(t testing.TB) *Store {
	s := &Store{t: t, host: rand.Text(), disk: vfs.NewCrashableMem()}
	stores.Store(s.host, s)
	t.Cleanup(func() { stores.Delete(s.host) })
	return s
}

// URL returns the store's location. Append "/path" for a location inside it.
func (s *Store) URL() string { return scheme + "://" + s.host }

// Crash forgets, in one instant, everything that was not synced. Buckets opened
// earlier fail with [ErrCrashed] from then on; later ones see what survived.
func (s *Store) Crash() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disk = s.disk.CrashClone(vfs.CrashCloneCfg{})
}

func (s *Store) mount() mount {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return mount{s.disk, s}
}

type opener struct{}

func (opener) OpenBucketURL(_ context.Context, u *url.URL) (*blob.Bucket, error) {
	found, ok := stores.Load(u.Host)
	if !ok {
		return nil, errors.New("no such store (its test has ended, or is in another process)")
	}
	m, root := found.(*Store).mount(), path.Join("/", u.Path)
	return blob.NewBucket(faulty{folder.New(m, root), m, strings.TrimLeft(root+"/", "/")}), nil
}

// Keys returns the sorted keys that start with prefix.
//
// Like Read, Write and Remove, it takes keys from the store's root, meets
// neither faults nor crashes, and fails the test on an error.
func (s *Store) Keys(prefix string) (keys []string) {
	s.t.Helper()
	s.directly(prefix, func(ctx context.Context, d *folder.Driver) error {
		page, err := d.ListPaged(ctx, &driver.ListOptions{Prefix: prefix})
		if err != nil {
			return err
		}
		for _, o := range page.Objects {
			keys = append(keys, o.Key)
		}
		return nil
	})
	return keys
}

// Read returns a copy of an object.
func (s *Store) Read(key string) (data []byte) {
	s.t.Helper()
	s.directly(key, func(ctx context.Context, d *folder.Driver) error {
		r, err := d.NewRangeReader(ctx, key, 0, -1, nil)
		if err != nil {
			return err
		}
		defer r.Close()
		data, err = io.ReadAll(r)
		return err
	})
	return data
}

// Write durably creates or overwrites an object.
func (s *Store) Write(key string, data []byte) {
	s.t.Helper()
	s.directly(key, func(ctx context.Context, d *folder.Driver) error {
		w, err := d.NewTypedWriter(ctx, key, "", &driver.WriterOptions{})
		if err != nil {
			return err
		}
		_, err = w.Write(bytes.Clone(data)) // See mountedFile.Write.
		return errors.Join(err, w.Close())
	})
}

// Remove durably removes an object, which must exist.
func (s *Store) Remove(key string) {
	s.t.Helper()
	s.directly(key, func(ctx context.Context, d *folder.Driver) error { return d.Delete(ctx, key, nil) })
}

func (s *Store) directly(key string, use func(context.Context, *folder.Driver) error) {
	s.t.Helper()
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := use(context.Background(), folder.New(s.disk, "/")); err != nil {
		s.t.Errorf("test store: %q: %v", key, err)
	}
}
