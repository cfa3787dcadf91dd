//go:build unix

package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/cmd/weir/internal/demo"
)

func TestDemo(t *testing.T) {
	weir, err := exec.LookPath("weir")
	check(t, err)
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	var shown strings.Builder
	if err := demo.Run(t.Context(), &shown, demo.Options{Program: weir, Lines: 10_000, Duration: 1500 * time.Millisecond}); err != nil {
		t.Fatalf("%v\n%s", err, &shown)
	}
	story := regexp.MustCompile(`(?s) 1 .*✓.*kill -9 \d+.*Running from checkpoint [1-9].*download.*kB.*80,000 lines wanted, 80,000 found.*Exactly once`)
	if !story.MatchString(shown.String()) {
		t.Errorf("the demo showed:\n%s", &shown)
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}
