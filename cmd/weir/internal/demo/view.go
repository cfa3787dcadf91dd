package demo

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/weir-stream/weir/traces"
)

// A style is an ANSI code.
type style string

const (
	bold  style = "1"
	dim   style = "2"
	red   style = "1;31"
	green style = "1;32"
	cyan  style = "36"
)

const barWidth = 30

// A view prints the demo within 80 columns. Every figure comes from the job's spans.
type view struct {
	w       io.Writer
	colored bool
}

func newView(w io.Writer) view {
	f, ok := w.(*os.File)
	return view{w: w, colored: ok && term.IsTerminal(int(f.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (v *view) paint(s style, format string, args ...any) string {
	text := fmt.Sprintf(format, args...)
	if !v.colored {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

func (v *view) heading(format string, args ...any) {
	fmt.Fprintf(v.w, "\n%s\n", v.paint(bold, format, args...))
}

func (v *view) say(format string, args ...any) {
	fmt.Fprintln(v.w, strings.TrimRight("   "+fmt.Sprintf(format, args...), " "))
}

func number(n int) string { return humanize.Comma(int64(n)) }
func size(n int64) string { return humanize.Bytes(uint64(n)) }

// attribute returns 0 for one that is absent, as sizes of nothing are.
func attribute(s traces.Span, key string) int64 {
	n, _ := s.Int(key)
	return n
}

// bar shows a share of whole, and anything above zero as at least one cell.
func (v *view) bar(part, whole int64) string {
	if part <= 0 {
		return ""
	}
	return v.paint(cyan, "%s", strings.Repeat("■", int(min(max(part*barWidth/max(whole, 1), 1), barWidth))))
}

const checkpointRow = "%10v %8s %9s %9s %9s  %s"

func (v *view) checkpointHeader() {
	v.say("%s", v.paint(dim, checkpointRow, "checkpoint", "took", "paused", "uploaded", "holds", ""))
}

func (v *view) checkpoint(s traces.Span) {
	id, full := attribute(s, "checkpointId"), attribute(s, "fullSize")
	if s.Failure != "" {
		v.say("%10d  %s", id, v.paint(red, "failed: %s", s.Failure))
		return
	}
	v.say(checkpointRow, id, millis(s.Duration().Milliseconds()), millis(attribute(s, "maxSyncCheckpointDurationMs")),
		size(attribute(s, "checkpointedSize")), size(full), v.paint(green, "✓"))
}

func millis(n int64) string {
	if n == 0 {
		return "<1 ms"
	}
	return fmt.Sprint(n, " ms")
}

func (v *view) restore(s traces.Span) {
	if s.Failure != "" {
		v.say("%s", v.paint(red, "The restore failed: %s", s.Failure))
		return
	}
	took := s.Duration().Milliseconds()
	v.say("Running from checkpoint %d after %s. Its JobInitialization span says:\n", attribute(s, "checkpointId"), v.paint(green, "%s", millis(took)))
	longest := max(took, attribute(s, "fullyLocalMs"))
	for _, phase := range [][2]string{
		{"take over, fence the old job", "claimMs"},
		{"start the tasks", "maxMailboxStartDurationMs"},
		{"open the state", "maxInitializeStateDurationMs"},
		{"replay records in flight", "maxGateRestoreDurationMs"},
		{"download, while running", "maxDownloadStateDurationMs"},
	} {
		ms := attribute(s, phase[1])
		v.say("  %-30s %8s  %s", phase[0], millis(ms), v.bar(ms, longest))
	}
	v.say("")
	origins := [][2]string{
		{"from checkpoint storage", "sumRestoredStateSizeBytes.REMOTE"},
		{"from the checkpoint's metadata", "sumRestoredStateSizeBytes.LOCAL_MEMORY"},
		{"from the local disk", "sumRestoredStateSizeBytes.LOCAL_DISK"},
	}
	var total int64
	for _, origin := range origins {
		total += attribute(s, origin[1])
	}
	for _, origin := range origins {
		n := attribute(s, origin[1])
		v.say("  %-30s %8s  %s", origin[0], size(n), v.bar(n, total))
	}
	v.say("")
}
