package conformance

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

func listingsMatchPrefixes(s store) {
	s.wantKeys("")
	// "-" and "0" sort on either side of "/".
	keys := []string{"a-b", "a/b/c", "a/b0", "a/c", "a0", "b/a"}
	for _, key := range slices.Backward(keys) {
		s.put(key, []byte(key))
	}
	for _, prefix := range []string{"", "a", "a/", "a/b", "a/b/", "a/b/c", "a/b/cd", "b/", "c", "c/d/"} {
		s.wantKeys(prefix, slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !strings.HasPrefix(key, prefix) })...)
	}
}

func listingsAreWhole(s store) {
	keys := make([]string, s.many)
	for i := range keys {
		keys[i] = fmt.Sprintf("%d/%d", i%3, i)
	}
	var writers sync.WaitGroup
	for part := range slices.Chunk(keys, s.many/4) {
		writers.Go(func() {
			for _, key := range part {
				if err := s.Put(s.Context(), key, strings.NewReader("x")); err != nil {
					s.Error(err)
				}
			}
		})
	}
	writers.Wait()
	slices.Sort(keys)
	s.wantKeys("", keys...)
}

// In a folder, the churn makes and removes directories under the other writers.
func listingsSurviveChurn(s store) {
	s.put("stable", nil)
	var writers sync.WaitGroup
	defer writers.Wait()
	for i := range 3 {
		writer, key := s.reopen(), fmt.Sprint("churn/deep/", i)
		writers.Go(func() {
			for range 25 {
				if err := writer.Create(s.Context(), key, strings.NewReader("x")); err != nil {
					s.Error(err)
				}
				if err := writer.Delete(s.Context(), key); err != nil {
					s.Error(err)
				}
			}
		})
	}
	for range 100 {
		if keys := s.keys(""); !slices.Contains(keys, "stable") {
			s.Errorf("List = %q", keys)
		}
	}
	writers.Wait()
	s.wantKeys("", "stable")
}
