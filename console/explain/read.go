package explain

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/weir-stream/weir/traces"
)

const maxLine = 16 << 20

// Read returns the checkpoints, restores and failures among span lines: one JSON
// object a line, of up to 16 MiB. It passes over other spans and other output,
// and over a last line that a crash has cut short. Finding none is an error.
func Read(r io.Reader) (spans []traces.Span, err error) {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine)
	var cutShort error
	number := 1
	for ; lines.Scan(); number++ {
		if cutShort != nil {
			return nil, cutShort
		}
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		var head struct{ Span string }
		if err := json.Unmarshal(line, &head); err != nil && bytes.HasPrefix(line, []byte(`{"span":`)) {
			cutShort = fmt.Errorf("read spans: line %d: %w", number, err)
		}
		if diagnosers[head.Span] == nil {
			continue
		}
		var s traces.Span
		if err := json.Unmarshal(line, &s); err != nil {
			return nil, fmt.Errorf("read spans: line %d: %w", number, err)
		}
		spans = append(spans, s)
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("read spans: line %d is longer than 16 MiB (give one span a line)", number)
	case err != nil:
		return nil, fmt.Errorf("read spans: %w", err)
	case len(spans) == 0 && cutShort != nil:
		return nil, cutShort
	case len(spans) == 0:
		return nil, errors.New(`read spans: no line is a checkpoint or a restore (each is one JSON object, such as {"span":"Checkpoint",...})`)
	}
	return spans, nil
}
