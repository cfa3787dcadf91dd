package conformance

import (
	"context"
	"errors"
	"io/fs"
	"math"

	"github.com/weir-stream/weir/internal/bucket"
)

func rangesAreCutToSize(s store) {
	for key, data := range map[string]string{"digits": "0123456789", "empty": ""} {
		s.put(key, []byte(data))
		for _, offset := range []int64{0, 1, 9, 10, 11, 1 << 40} {
			for _, length := range []int64{-1, 0, 1, 9, 10, 11, math.MaxInt64} {
				want := data[min(offset, int64(len(data))):]
				if length >= 0 {
					want = want[:min(length, int64(len(want)))]
				}
				if got, err := s.read(key, offset, length); string(got) != want || err != nil {
					s.Errorf("Read(%q, %d, %d) = %q, %v; want %q", key, offset, length, got, err, want)
				}
			}
		}
		if got, err := s.read(key, -1, 1); err == nil {
			s.Errorf("Read(%q, -1, 1) = %q", key, got)
		}
	}
}

func absentMeansNotFound(s store) {
	absent := func(key string) {
		for _, length := range []int64{-1, 0, 5} {
			if _, err := s.read(key, 0, length); !errors.Is(err, bucket.ErrNotFound) {
				s.Errorf("Read(%q, 0, %d): %v", key, length, err)
			}
		}
		s.must(s.Delete(s.Context(), key))
	}
	absent("in/an/empty/location")
	s.put("dir/key", content(1, 10))
	s.put("gone", nil)
	s.must(s.Delete(s.Context(), "gone"))
	for _, key := range []string{"gone", "dir", "dir/k", "dir/key2"} {
		absent(key)
	}
	s.wantKeys("", "dir/key")
}

func endedCallsFail(s store) {
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	s.wantAll(s.calls(ctx, "key"), context.Canceled)
	s.must(s.Close())
	s.wantAll(s.calls(s.Context(), "key"), fs.ErrClosed)
	s.reopen().wantKeys("")
}

func (s store) wantAll(outcomes map[string]error, want error) {
	s.Helper()
	for call, err := range outcomes {
		if !errors.Is(err, want) || errors.Is(err, bucket.ErrNotFound) {
			s.Errorf("%s: %v; want %q", call, err, want)
		}
	}
}
