package bucket_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir-stream/weir/internal/bucket"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
)

func TestInjectedFaults(t *testing.T) {
	requests := map[buckettest.Kind]func(context.Context, *bucket.Bucket) error{
		buckettest.Write:  func(ctx context.Context, b *bucket.Bucket) error { return b.Put(ctx, "key", strings.NewReader("new")) },
		buckettest.Delete: func(ctx context.Context, b *bucket.Bucket) error { return b.Delete(ctx, "key") },
		buckettest.List: func(ctx context.Context, b *bucket.Bucket) error {
			_, err := b.List(ctx, "key")
			return err
		},
		buckettest.Read: func(ctx context.Context, b *bucket.Bucket) error {
			r, err := b.Read(ctx, "key", 0, -1)
			if err != nil {
				return err
			}
			defer r.Close()
			_, err = io.ReadAll(r)
			return err
		},
	}
	for kind, request := range requests {
		for _, fault := range []buckettest.Fault{buckettest.FailBefore, buckettest.FailAfter, buckettest.FailMidway} {
			s := buckettest.New(t)
			s.Write("job/key", []byte("old"))
			var ops []buckettest.Op
			s.Intercept(func(_ context.Context, op buckettest.Op) buckettest.Fault {
				ops = append(ops, op)
				return fault
			})
			err := request(t.Context(), open(t, s.URL()+"/job"))
			if !errors.Is(err, buckettest.ErrInjected) || errors.Is(err, syscall.ENOSPC) != (kind == buckettest.Write && fault == buckettest.FailMidway) {
				t.Errorf("%s with fault %d: %v", kind, fault, err)
			}
			if want := []buckettest.Op{{Kind: kind, Key: "job/key"}}; !slices.Equal(ops, want) {
				t.Errorf("%s with fault %d: the hook saw %v", kind, fault, ops)
			}
			s.Crash()
			got, want := "", "old"
			for _, key := range s.Keys("") {
				got += string(s.Read(key))
			}
			if after, changes := map[buckettest.Kind]string{buckettest.Write: "new", buckettest.Delete: ""}[kind]; changes && fault == buckettest.FailAfter {
				want = after
			}
			if got != want {
				t.Errorf("%s with fault %d left %q, want %q", kind, fault, got, want)
			}
		}
	}
}

func TestCrashEndsOpenBucketsAndUnfinishedWrites(t *testing.T) {
	s := buckettest.New(t)
	b := open(t, s.URL())
	must(t, b.Create(t.Context(), "a/finished", strings.NewReader("x")))
	r, w := io.Pipe()
	go func() {
		_, _ = w.Write([]byte("x"))
		s.Crash()
		w.Close()
	}()
	if err := b.Put(t.Context(), "a/unfinished", r); !errors.Is(err, buckettest.ErrCrashed) {
		t.Errorf("Put: %v", err)
	}
	if _, err := b.List(t.Context(), ""); !errors.Is(err, buckettest.ErrCrashed) {
		t.Errorf("List: %v", err)
	}
	if entries, err := open(t, s.URL()).List(t.Context(), ""); len(entries) != 1 || entries[0].Key != "a/finished" || err != nil {
		t.Errorf("after the crash, List = %v, %v", entries, err)
	}
}

func TestStalledWriteEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := buckettest.New(t)
		s.Intercept(func(ctx context.Context, _ buckettest.Op) buckettest.Fault {
			<-ctx.Done()
			return buckettest.None
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if err := open(t, s.URL()).Put(ctx, "key", strings.NewReader("x")); !errors.Is(err, context.DeadlineExceeded) || s.Keys("") != nil {
			t.Errorf("Put: %v, leaving %q", err, s.Keys(""))
		}
	})
}
