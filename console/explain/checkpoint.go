package explain

import (
	"cmp"
	"fmt"
)

var checkpointPhases = []suspect{
	{id: "CheckpointStartDelay", name: "start delay", cause: Backpressure,
		sentence: "The barrier waited {time} behind other records before it reached {subtask}: records arrive faster than they are processed.",
		weir: []string{
			"Find the busy step, at or after that subtask, and make it faster or raise its parallelism.",
			"Let barriers overtake records with checkpoint mode auto or unaligned. Stops and requested checkpoints always wait.",
		},
		flinks: []string{
			"Find the busy operator, and make it faster or raise its parallelism.",
			"Let barriers overtake records: set execution.checkpointing.unaligned.enabled.",
		}},
	{id: "Alignment", name: "alignment", cause: SkewedAlignment,
		sentence: "The barriers reached {subtask} {time} apart: one of its inputs is far behind the others.",
		weir: []string{
			"Look for a hot key, or a split or input that carries most of the records, and spread it.",
			"Use checkpoint mode auto or unaligned, which does not wait for queued records.",
		},
		flinks: []string{
			"Look for a hot key, or a partition or input that carries most of the records, and spread it.",
			"Set execution.checkpointing.unaligned.enabled, which does not wait for queued records.",
		}},
	{id: "SyncCheckpoint", name: "capture", cause: SlowCapture,
		sentence: "Processing paused for {time} in {subtask} while it flushed its sink and captured its state.",
		weir:     []string{"Look for a sink with a slow Flush, or large operator state, which is encoded whole at every checkpoint."},
		flinks:   []string{"Look for a slow snapshotState, a sink that flushes slowly, or large operator state."}},
	{id: "AsyncCheckpoint", name: "upload", cause: SlowUpload,
		sentence: "Storing the state of {subtask} at the checkpoint location took {time}.",
		weir: []string{
			"If little was written, the location is slow to answer: check its latency and throttling, and keep it in the job's region.",
			"If much was written, checkpoint more often, or keep less state with a TTL.",
		},
		flinks: []string{
			"Check the latency and throttling of the checkpoint storage.",
			"If much was written, use incremental checkpoints, or keep less state with a TTL.",
		}},
	{id: "Finalize", name: "finalize", cause: SlowCommit,
		sentence: "After the last subtask was done, writing the checkpoint's metadata took {time}.",
		weir:     []string{"The checkpoint location is slow to take a small write: check its latency and throttling."}},
	{id: "Commit", name: "commit", cause: SlowCommit,
		sentence: "After the checkpoint was complete, publishing its output took {time}.",
		weir: []string{
			"Check the system that the sinks write to.",
			"Write to fewer files or partitions in each checkpoint.",
		}},
}

var unacknowledged = suspect{id: "Unacknowledged", name: "no answer", cause: Stuck,
	sentence: "In {time}, {subtask} never finished its part: it is blocked, far behind, or unable to store its state.",
	weir: []string{
		"If the error names the location, check that it can be written.",
		"Otherwise look for a call that does not return in that subtask, or for backpressure on it.",
	}}

func checkpoint(r reading) Diagnosis {
	d := Diagnosis{
		Kind: Checkpoint, Title: fmt.Sprintf("%s %d", cmp.Or(r.text("checkpointType"), "Checkpoint"), r.number("checkpointId")),
		Millis: r.millis() + r.number("finalizeMs") + r.number("commitMs"), Failure: r.failure("checkpointStatus"),
	}
	suspects := r.measured(checkpointPhases, func(id string) string {
		switch id {
		case "Finalize":
			return "finalizeMs"
		case "Commit":
			return "commitMs"
		}
		return "max" + subtaskKey(id)
	})
	if r.text("dominantPhase") == unacknowledged.id {
		silence := unacknowledged
		silence.millis = r.millis()
		suspects = append(suspects, silence)
	}
	culprit := find(suspects, r.text("dominantPhase"))
	if culprit.id == "" {
		culprit = firstToComeClose(suspects)
	}
	d.Slowest = cmp.Or(r.text("slowestSubtask"), r.slowestChild(subtaskKey(culprit.id)))
	d.conclude(r, suspects, culprit, d.Slowest)

	d.Facts = []string{fmt.Sprintf("wrote %s of %s", size(r.number("checkpointedSize")), size(r.number("fullSize")))}
	if r.text("isUnaligned") == "true" {
		d.Facts = append(d.Facts, fmt.Sprintf("unaligned, with %s in flight", size(r.number("sumPersistedDataBytes"))))
	}
	if sum := r.number("sum" + subtaskKey(culprit.id)); d.Cause != None && culprit.millis >= slowMillis && sum > 0 && culprit.millis >= sum/10*9 {
		d.Facts = append(d.Facts, "one subtask had nearly all of the "+culprit.name)
	}
	return d
}

func subtaskKey(id string) string {
	if id == "CheckpointStartDelay" {
		return id + "Ms"
	}
	return id + "DurationMs"
}

// firstToComeClose prefers an earlier phase, since a wait shows again in later
// ones: a late barrier as alignment below it, and in Flink alignment as upload.
func firstToComeClose(suspects []suspect) suspect {
	limit := longest(suspects).millis / 5 * 4
	for _, s := range suspects {
		if s.millis >= limit {
			return s
		}
	}
	return suspect{}
}

// slowestChild names the subtask with the most of a metric, if the span has them as children.
func (r reading) slowestChild(key string) (name string) {
	var most int64
	for _, task := range r.Children {
		for _, child := range task.Children {
			if c := (reading{child}); c.number(key) > most {
				most, name = c.number(key), fmt.Sprintf("%s[%d]", c.text("jobVertexId"), c.number("subtaskId"))
			}
		}
	}
	return name
}
