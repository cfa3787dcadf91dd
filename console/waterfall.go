package console

import (
	"fmt"
	"time"

	"github.com/weir-stream/weir/checkpoint"
)

// A lane is one row of a waterfall.
type lane struct {
	Name string `json:"name"`
	Note string `json:"note,omitempty"`
	Size int64  `json:"size,omitempty"`
	Bars []bar  `json:"bars"`
}

// A bar is a phase, named as a diagnosis names it, at its distance from the start.
type bar struct {
	Phase  string  `json:"phase"`
	From   float64 `json:"fromMs"`
	Millis float64 `json:"ms"`
}

// add puts a bar at from, and returns where it ends.
func (l *lane) add(phase string, from, length time.Duration) time.Duration {
	l.Bars = append(l.Bars, bar{phase, millis(from), millis(length)})
	return from + length
}

func subtaskName(task string, index int) string { return fmt.Sprintf("%s[%d]", task, index) }

func checkpointWaterfall(s checkpoint.Stats) (lanes []lane) {
	for _, t := range s.Subtasks {
		l := lane{Name: subtaskName(t.Task, t.Index), Size: t.CheckpointedSize}
		if t.Unaligned {
			l.Note = "unaligned"
		}
		if t.Acknowledged.IsZero() {
			l.add("no answer", 0, s.End.Sub(s.Start))
		} else {
			at := l.add("start delay", 0, t.StartDelay)
			at = l.add("alignment", at, t.Alignment)
			at = l.add("capture", at, t.Sync)
			l.add("upload", at, t.Async)
		}
		lanes = append(lanes, l)
	}
	if s.Failure == "" {
		l := lane{Name: "the job"}
		l.add("commit", l.add("finalize", s.End.Sub(s.Start), s.Finalize), s.Commit)
		lanes = append(lanes, l)
	}
	return lanes
}

func restoreWaterfall(r checkpoint.RestoreStats) []lane {
	lanes := []lane{{Name: "the job"}}
	lanes[0].add("take over", 0, r.Claim)
	for _, t := range r.Subtasks {
		l := lane{Name: subtaskName(t.Task, t.Index)}
		for _, n := range t.Bytes {
			l.Size += n
		}
		at := l.add("start tasks", r.Claim, t.Phases[checkpoint.MailboxStart])
		at = l.add("read in-flight", at, t.Phases[checkpoint.ReadOutputData])
		at = l.add("open state", at, t.Phases[checkpoint.RestoreState])
		at = l.add("open steps", at, max(t.Phases[checkpoint.InitializeState]-t.Phases[checkpoint.RestoreState], 0))
		l.add("replay in-flight", at, t.Phases[checkpoint.GateRestore])
		lanes = append(lanes, l)

		behind := lane{Name: l.Name, Note: "in the background"}
		if took := t.Phases[checkpoint.DownloadState]; took > 0 {
			behind.add("download", r.Claim, took)
		}
		if took := t.Phases[checkpoint.RestoreAsyncCompaction]; took > 0 {
			behind.add("merge behind", r.FullyLocal, took)
		}
		if len(behind.Bars) > 0 {
			lanes = append(lanes, behind)
		}
	}
	return lanes
}
