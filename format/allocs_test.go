//go:build !race

// The race detector makes pools drop values, which changes allocation counts.

package format_test

import (
	"testing"

	"github.com/weir-stream/weir/format"
)

func wantAllocs[T any](t *testing.T, f format.Format[T], content string, want float64) {
	t.Helper()
	var records int
	total := testing.AllocsPerRun(1, func() { records = readAll(t, f, fileOf("f", content)) })
	if got := total / float64(records); got > want+0.05 {
		t.Errorf("%T: %.2f allocations per record, want %v", f, got, want)
	}
}

func TestReadingAllocatesOnlyText(t *testing.T) {
	jsonl, csv := write(t, format.JSON[bid](), bids()...), format.CSV[bid](format.ForPrograms())
	wantAllocs(t, format.Lines(), jsonl, 0)
	wantAllocs(t, format.JSON[bid](), jsonl, 2)
	wantAllocs(t, format.JSON[partOfBid](), jsonl, 1)
	wantAllocs(t, csv, write(t, csv, bids()...), 1)
}
