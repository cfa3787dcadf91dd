package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"testing/iotest"
	"time"

	"github.com/weir-stream/weir/internal/bucket"
)

func objectsRoundTrip(s store) {
	other := s.reopen()
	for _, size := range []int{0, 1, 256 << 10, s.large} {
		key, first, second := fmt.Sprint("a/b/", size), content(1, size), content(2, size/2)
		s.must(s.Create(s.Context(), key, stream(first)))
		other.wantObject(key, first)
		s.put(key, second)
		other.wantObject(key, second)

		entries, err := other.List(s.Context(), "")
		s.must(err)
		if len(entries) != 1 || entries[0].Size != int64(len(second)) || time.Since(entries[0].Modified).Abs() > time.Hour {
			s.Errorf("after writing %d bytes, List = %v", len(second), entries)
		}
		s.must(s.Delete(s.Context(), key))
		other.wantKeys("")
	}
}

// step is an empty reader that acts when its turn comes.
type step func()

func (f step) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func putIsAtomic(s store) {
	old, next := content(1, 100), content(2, s.large)
	s.put("key", old)
	var seen []byte
	var listed []bucket.Entry
	var readErr, listErr error
	s.must(s.Put(s.Context(), "key", io.MultiReader(stream(next[:len(next)-1]), step(func() {
		seen, readErr = s.read("key", 0, -1)
		listed, listErr = s.List(s.Context(), "")
	}), stream(next[len(next)-1:]))))
	s.must(errors.Join(readErr, listErr))
	if !bytes.Equal(seen, old) || len(listed) != 1 || listed[0].Size != int64(len(old)) {
		s.Errorf("during the write: read %d bytes, listed %v", len(seen), listed)
	}
	s.wantObject("key", next)
}

func oneCreateWins(s store) {
	rivals := []store{s, s.reopen(), s.reopen(), s.reopen()}
	for round := range s.races {
		key, size := fmt.Sprint("log/", round), 100
		if round == 0 {
			size = s.large
		}
		errs := make([]error, len(rivals))
		var done, almost sync.WaitGroup
		almost.Add(len(rivals))
		for i, rival := range rivals {
			// No write can finish until all have sent their last byte.
			arrive := sync.OnceFunc(almost.Done)
			r := io.MultiReader(stream(content(i, size)), step(func() { arrive(); almost.Wait() }))
			done.Go(func() {
				defer arrive()
				errs[i] = rival.Create(s.Context(), key, r)
			})
		}
		done.Wait()
		winners := 0
		for i, err := range errs {
			if err == nil {
				winners++
				s.wantObject(key, content(i, size))
			} else if !errors.Is(err, bucket.ErrExists) {
				s.Errorf("a loser got %v", err)
			}
		}
		if winners != 1 {
			s.Errorf("%d creates of %q succeeded", winners, key)
		}
	}
	s.must(s.Delete(s.Context(), "log/0"))
	s.must(s.Create(s.Context(), "log/0", stream(nil)))
}

func failedWritesPublishNothing(s store) {
	old := content(1, 100)
	s.put("old", old)
	for _, size := range []int{0, 100, s.large} {
		data := content(2, size)
		// SDKs are apt to take the last two for the end of the content.
		for _, cause := range []error{context.Canceled, io.ErrUnexpectedEOF, fmt.Errorf("cut off: %w", io.EOF)} {
			for key, write := range map[string]func(context.Context, string, io.Reader) error{"old": s.Put, "new": s.Create} {
				ctx, cancel := context.WithCancel(s.Context())
				end := iotest.ErrReader(cause)
				if errors.Is(cause, context.Canceled) {
					end = step(cancel)
				}
				err := write(ctx, key, io.MultiReader(stream(data), end))
				cancel()
				if err == nil || !errors.Is(cause, io.EOF) && !errors.Is(err, cause) {
					s.Errorf("write of %q that ends in %q after %d bytes: %v", key, cause, size, err)
				}
			}
		}
	}
	s.wantKeys("", "old")
	s.wantObject("old", old)
}

func linkCreates(s store) {
	path, data := filepath.Join(s.TempDir(), "segment"), content(1, 1000)
	s.must(os.WriteFile(path, data, 0o666))
	s.must(s.Link(s.Context(), "a/key", path))
	if err := s.Link(s.Context(), "a/key", path); !errors.Is(err, bucket.ErrExists) {
		s.Errorf("second link: %v", err)
	}
	s.must(os.Remove(path))
	s.wantObject("a/key", data)
	if err := s.Link(s.Context(), "a/other", path); !errors.Is(err, os.ErrNotExist) {
		s.Errorf("link of a missing file: %v", err)
	}
	s.wantKeys("", "a/key")
}
