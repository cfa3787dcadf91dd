package proof_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir-stream/weir/internal/bucket"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/runtime"
)

// staging stages a line for each record, and publishes each segment as an
// object under out/ in the store. It meets the store's faults, and knows a
// segment by its ID alone, so it hides nothing that the engine doubles.
func staging[T any](store *buckettest.Store) runtime.Sink[T] {
	return runtime.Sink[T]{
		Open: func(s *runtime.SinkSubtask) (runtime.Writer[T], error) {
			var segment *runtime.SegmentWriter
			return runtime.Writer[T]{
				Write: func(v T) error {
					if segment == nil {
						segment = s.NewSegment("")
					}
					_, err := fmt.Fprintln(segment, v)
					return err
				},
				Flush: func() error { segment = nil; return nil },
			}, nil
		},
		Publish: func(ctx context.Context, p runtime.Publication) error {
			out, err := bucket.Open(ctx, store.URL()+"/out/"+p.Step)
			if err != nil {
				return err
			}
			defer out.Close()
			for _, s := range slices.Concat(p.Groups...) {
				r, err := s.Open()
				if err == nil {
					err = out.Create(ctx, fmt.Sprintf("%08d-%s", s.Checkpoint, s.ID), r)
				}
				if err != nil && !errors.Is(err, bucket.ErrExists) {
					return err
				}
			}
			return nil
		},
	}
}

// published returns a staging sink's lines, in the order of their checkpoints.
func published(store *buckettest.Store, step string) (all []string) {
	for _, key := range store.Keys("out/" + step + "/") {
		for line := range strings.Lines(string(store.Read(key))) {
			all = append(all, strings.TrimSuffix(line, "\n"))
		}
	}
	return all
}

// wantLines checks that got holds a line for each of want, in any order, and no other.
func wantLines[T any](t *testing.T, got []string, want []T) {
	t.Helper()
	surplus := map[string]int{}
	for _, line := range got {
		surplus[line]++
	}
	for _, v := range want {
		surplus[fmt.Sprint(v)]--
	}
	var lost, extra []string
	for line, n := range surplus {
		if line = fmt.Sprintf("%.60s", line); n < 0 {
			lost = append(lost, line)
		} else if n > 0 {
			extra = append(extra, line)
		}
	}
	if len(lost)+len(extra) > 0 {
		slices.Sort(lost)
		slices.Sort(extra)
		t.Fatalf("of %d lines, %d are lost, such as %q; %d are doubled or wrong, such as %q",
			len(want), len(lost), lost[:min(len(lost), 3)], len(extra), extra[:min(len(extra), 3)])
	}
}

func lines[T any](values []T) (all []string) {
	for _, v := range values {
		all = append(all, fmt.Sprint(v))
	}
	return all
}
