// Package jsonl reports spans as JSON Lines, which [traces.Span] can read back.
package jsonl

import (
	"context"
	"fmt"
	"io"

	"github.com/weir-stream/weir/traces"
)

// New returns a reporter that writes each root span as one line, in one call of
// Write. Calls never overlap, even when jobs share the reporter. It does not
// close w.
func New(w io.Writer) traces.Reporter {
	torn := false // a failed write left part of a line
	return traces.Each(func(_ context.Context, _ traces.Job, s traces.Span) error {
		line, err := s.MarshalJSON()
		if err != nil {
			return fmt.Errorf("encode span %q: %w", s.Name, err)
		}
		if torn {
			line = append([]byte{'\n'}, line...)
		}
		line = append(line, '\n')
		n, err := w.Write(line)
		if n > 0 {
			torn = line[n-1] != '\n'
		}
		if err != nil {
			return fmt.Errorf("write span %q: %w", s.Name, err)
		}
		return nil
	})
}
