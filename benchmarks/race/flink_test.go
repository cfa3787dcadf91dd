//go:build integration

package main

import (
	"slices"
	"strings"
	"testing"
)

// raceFlink runs the command on the real engines, at a size that takes no timings.
func raceFlink(t *testing.T, args string) string {
	t.Helper()
	var out strings.Builder
	cmd := command()
	cmd.SetArgs(slices.Concat(strings.Fields(args), []string{"--rounds", "1", "--checkpoints", "0", "--out", t.TempDir()}))
	cmd.SetOut(&out)
	cmd.SetErr(t.Output())
	if err := cmd.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestFlinkComputesTheSameRows(t *testing.T) {
	wantText(t, raceFlink(t, "--seed 2 --scale 0.02 --engines weir,rocksdb"), "** of 12 |")
}

func TestBothEnginesRestore(t *testing.T) {
	report := raceFlink(t, "recovery --figures restore --state 1 --parallelism 3 --milestone 10000 --storage-delay 0")
	if rows := strings.Count(report, "\n| 3 | "); rows != 2 || strings.Count(report, "× |") != rows {
		t.Errorf("want two rows with a ratio in:\n%s", report)
	}
}
