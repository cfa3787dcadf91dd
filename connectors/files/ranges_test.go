package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weir-stream/weir/format"
)

// oneFile is a tree that can only be opened.
type oneFile struct {
	tree
	content string
}

func (o oneFile) show(name string) string { return name }

func (o oneFile) open(_ context.Context, _ string, offset int64) (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(o.content[min(offset, int64(len(o.content))):])), nil
}

func fileOf(content string) file {
	return file{oneFile{content: content}, "in", stamp{int64(len(content)), 1}}
}

// Ranges read a little, the unread lines are edited, and so on until all are done.
func TestRefitLeavesExactlyTheUnreadLines(t *testing.T) {
	for seed := range uint64(300) {
		random, serial := rand.New(rand.NewPCG(seed, 0)), 0
		repetitive := seed%3 == 0
		line := func() string {
			if serial++; repetitive {
				return strings.Repeat("x", random.IntN(2)) + "\n"
			}
			return fmt.Sprintln(serial, strings.Repeat("x", random.IntN(30)))
		}
		var content string
		for range 40 {
			content += line()
		}
		ranges, err := fileOf(content).cut(t.Context(), 1<<random.IntN(5))
		var read []string
		for err == nil && !finished(ranges) {
			var edited bytes.Buffer
			for i := range ranges {
				r, p := &ranges[i], &ranges[i].Position
				edited.WriteString(content[p.Start:p.offset()])
				if r.Done {
					continue
				}
				end := p.End
				if end == toEnd {
					end = int64(len(content))
				}
				unread := slices.Collect(strings.Lines(content[p.offset():end]))
				n := random.IntN(len(unread) + 1)
				for _, l := range unread[:n] {
					p.pass([]byte(l))
					edited.WriteString(l)
				}
				read, r.Done = append(read, unread[:n]...), n == len(unread) && random.IntN(2) == 0
				for _, l := range unread[n:] {
					edited.WriteString([]string{l, l, l, "", line(), l + line()}[random.IntN(6)])
				}
			}
			content = edited.String()
			err = fileOf(content).refit(t.Context(), ranges)
		}
		// Lines that repeat may hide where a stretch went. That is an error, never a wrong result.
		if repetitive && errors.Is(err, format.ErrChanged) {
			continue
		}
		if slices.Sort(read); err != nil || !slices.Equal(read, slices.Sorted(strings.Lines(content))) {
			t.Fatalf("seed %d: error %v; read %q of %q", seed, err, read, content)
		}
	}
}
