package conformance

import (
	"errors"
	"slices"

	"github.com/weir-stream/weir/internal/bucket"
)

func keysStayText(s store) {
	keys := []string{"a b", "a+b", "a%2Fb", "a#b", "a&b=c", "a..b", ".hidden", "größe/日本", "-rf", "$(x);'y'"}
	for _, key := range keys {
		s.put(key, []byte(key))
	}
	for _, key := range keys {
		s.wantObject(key, []byte(key))
		s.wantKeys(key, key)
	}
	slices.Sort(keys)
	s.wantKeys("", keys...)
}

func badKeysAreRefused(s store) {
	for _, key := range []string{"/a", "a//b", "../a", "a/../b", "./a", "a\xff", "a\x00", "a/.weir-tmp-x"} {
		for call, err := range s.calls(s.Context(), key) {
			if err == nil || errors.Is(err, bucket.ErrNotFound) {
				s.Errorf("%s(%q): %v", call, key, err)
			}
		}
	}
	for _, key := range []string{"", ".", "..", "a/"} { // These can begin a key.
		if err := s.Put(s.Context(), key, stream(nil)); err == nil {
			s.Errorf("Put(%q) succeeded", key)
		}
	}
	s.wantKeys("")
}

func locationsAreSeparate(s store) {
	sibling, inner := s.at(s.locate(s.prefix+"2")), s.at(s.locate(s.prefix+"/inner/"))
	sibling.put("key", []byte("sibling"))
	inner.put("key", []byte("inner"))
	s.wantKeys("", "inner/key")
	s.wantObject("inner/key", []byte("inner"))
	sibling.wantKeys("", "key")
}
