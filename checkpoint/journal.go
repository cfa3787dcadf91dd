package checkpoint

import (
	"bytes"
	"context"
	"errors"

	"github.com/weir-stream/weir/internal/bucket"
	"github.com/weir-stream/weir/traces"
)

const journalKey = "spans"

// Spans returns the recent checkpoints, restores and failures that the job has
// noted here, oldest first, so that it can be explained after it is gone.
func (l *Location) Spans(ctx context.Context) ([]traces.Span, error) {
	spans, err := readSealed[[]traces.Span](ctx, l, journalKey)
	if errors.Is(err, bucket.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return *spans, nil
}

// NoteSpans replaces what [Location.Spans] returns, unless the job has been taken over.
func (s *Storage) NoteSpans(ctx context.Context, spans []traces.Span) error {
	data, err := seal(&spans)
	if err == nil {
		err = s.CheckOwner(ctx)
	}
	if err != nil {
		return err
	}
	return unavailable(s.bucket.Put(ctx, journalKey, bytes.NewReader(data)))
}
