package format

import "strings"

// Lines returns the format whose records are lines of text without their line
// ends. Blank lines are records too, and bytes that are not UTF-8 stay as they are.
func Lines() Format[string] {
	f := New(".txt",
		func(data []byte) (string, error) { return string(data), nil },
		func(dst []byte, line string) ([]byte, error) { return append(dst, line...), nil })
	f.verbatim = func() func([]byte) (string, error) { return new(slab).copyOf }
	return f
}

// slabSize is small because one string that is kept holds on to its whole slab.
const slabSize = 4 << 10

// A slab makes many short strings out of one allocation.
type slab struct{ strings.Builder }

func (s *slab) copyOf(data []byte) (string, error) {
	if len(data) > slabSize/4 {
		return string(data), nil
	}
	if len(data) > s.Cap()-s.Len() {
		s.Reset()
		s.Grow(slabSize)
	}
	start := s.Len()
	s.Write(data)
	return s.String()[start:], nil
}
