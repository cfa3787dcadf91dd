package cli

import (
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/term"
)

const (
	eraseLine = "\r\x1b[K"
	// A line that wrapped could not be erased.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb"
}

// A screen keeps one line at the bottom of a terminal, below all else that is written.
type screen struct {
	mu       sync.Mutex
	terminal io.Writer // nil while no line shows
}

// show replaces the line. An empty one erases it.
func (s *screen) show(terminal io.Writer, line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.erase(); line != "" {
		s.terminal = terminal
		fmt.Fprint(terminal, wrapOff+line+wrapOn)
	}
}

func (s *screen) erase() {
	if s.terminal != nil {
		fmt.Fprint(s.terminal, eraseLine)
		s.terminal = nil
	}
}

// above returns a writer to w that erases the line first. The next show brings it back.
func (s *screen) above(w io.Writer) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		if !isTerminal(w) { // a full pipe must not hold the lock
			return w.Write(p)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.erase()
		return w.Write(p)
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
