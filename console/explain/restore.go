package explain

import (
	"fmt"
	"slices"
)

const (
	download = "DownloadState"
	open     = "RestoreState"
	setUp    = "InitializeState"
	merge    = "RestoreAsyncCompaction"
)

var (
	lessInFlight       = []string{"Relieve the backpressure that filled the queues, or use checkpoint mode aligned, which stores no records in flight."}
	lessInFlightFlinks = []string{"Relieve the backpressure that filled the buffers, turn on buffer debloating, or use aligned checkpoints."}
)

var restorePhases = []suspect{
	{id: "Claim", name: "take over", cause: SlowTakeover,
		sentence: "Reading the checkpoint, checking sources and sinks, and taking the job over took {time}.",
		weir:     []string{"Check the latency of the checkpoint location, and of the systems that the sources and sinks connect to."}},
	{id: "MailboxStart", name: "start tasks", cause: Unclear,
		sentence: "Starting {subtask} took {time}, before it touched any state.",
		weir:     []string{"Check whether the machine is short of CPU."},
		flinks:   []string{"Check whether the TaskManager is short of CPU, or slow to load the job's classes."}},
	{id: "ReadOutputData", name: "read in-flight", cause: SlowReplay,
		sentence: "Reading the records that were in flight at the checkpoint took {time} in {subtask}.",
		weir:     lessInFlight, flinks: lessInFlightFlinks},
	{id: download, name: "download", cause: SlowDownload,
		sentence: "Fetching the state of {subtask} from the checkpoint location took {time}.",
		weir: []string{
			"Give the job a state folder that outlives it (runtime.StateDir), so that it reuses local files.",
			"Check the bandwidth and latency to the location, and keep it in the job's region.",
		},
		flinks: []string{
			"Turn on local recovery, so that a restart reuses local files.",
			"Check the bandwidth to the checkpoint storage, and raise state.backend.rocksdb.checkpoint.transfer.thread.num.",
		}},
	{id: open, name: "open state", cause: SlowOpen,
		sentence: "Opening the state of {subtask} took {time}.",
		weir:     []string{"Put the state folder on a fast local disk."},
		flinks:   []string{"A change of parallelism copies rows between databases: keep the parallelism, or set state.backend.rocksdb.use-ingest-db-restore-mode."}},
	{id: setUp, name: "open steps", cause: SlowOpen,
		sentence: "The steps of {subtask} took {time} to load their own state and open what they use.",
		weir:     []string{"Look at what they do when they start: large operator state, a resource that is slow to open, a sink that is slow to connect."},
		flinks:   []string{"Look at the operators' open and initializeState, and at state kept on the heap."}},
	{id: "GateRestore", name: "replay in-flight", cause: SlowReplay,
		sentence: "Processing the records that were in flight at the checkpoint took {time} in {subtask}.",
		weir:     lessInFlight, flinks: lessInFlightFlinks},
	{id: merge, name: "merge behind"}, // it holds nothing up, so is never blamed
}

func restore(r reading) Diagnosis {
	d := Diagnosis{Kind: Restore, Title: "First start", Millis: r.millis(), Failure: r.failure("initializationStatus"), Slowest: r.text("slowestSubtask")}
	if id := r.number("checkpointId"); id > 0 {
		d.Title = fmt.Sprintf("Restore from checkpoint %d", id)
	} else if d.Failure != "" || r.text("restartCause") != "" {
		d.Title = "Start"
	}
	suspects := r.measured(restorePhases, func(id string) string {
		if id == "Claim" {
			return "claimMs"
		}
		return "max" + id + "DurationMs"
	})
	// Flink's download lies within the set-up. Weir's runs beside everything.
	inner := find(suspects, open).millis
	if r.isFlink() {
		inner += find(suspects, download).millis
	}
	for i := range suspects {
		if suspects[i].id == setUp {
			suspects[i].millis = max(suspects[i].millis-inner, 0)
		}
	}
	culprit := longest(slices.DeleteFunc(slices.Clone(suspects), func(s suspect) bool { return s.id == merge || s.id == download && !r.isFlink() }))
	if fetch := find(suspects, download); !r.isFlink() && fetch.millis >= slowMillis {
		// A phase that mostly waited for bytes to arrive is not itself at fault.
		waited := culprit.id != "Claim" && min(r.number("remoteReadWaitMs"), fetch.millis) >= culprit.millis/2
		if waited || culprit.millis < slowMillis {
			culprit = fetch
		}
	}
	subtask := ""
	if culprit.id == r.text("dominantPhase") {
		subtask = d.Slowest
	}
	d.conclude(r, suspects, culprit, subtask)
	d.Facts = r.restoreFacts()
	return d
}

func (r reading) restoreFacts() (facts []string) {
	if attempt := r.number("attempt"); attempt > 0 {
		facts = append(facts, fmt.Sprint("attempt ", attempt))
	}
	for _, origin := range [][2]string{{"REMOTE", "the location"}, {"LOCAL_DISK", "local disk"}, {"LOCAL_MEMORY", "the metadata"}, {"UNKNOWN", "elsewhere"}} {
		if n := r.number("sumRestoredStateSizeBytes." + origin[0]); n > 0 {
			facts = append(facts, size(n)+" from "+origin[1])
		}
	}
	if local := r.number("fullyLocalMs"); local > r.millis() {
		facts = append(facts, "all state local after "+duration(local))
	}
	if wait := r.number("remoteReadWaitMs"); wait > 0 {
		facts = append(facts, "reads waited "+duration(wait)+" for the location")
	}
	if cause := r.text("restartCause"); cause != "" {
		facts = append(facts, "restarted after: "+cause)
	}
	return facts
}
