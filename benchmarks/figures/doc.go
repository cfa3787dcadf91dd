// Package figures holds the benchmarks that need no rival: latency, the cost of
// idling, starting and checkpointing, and state that outgrows memory.
//
// Peak memory is that of the process, so run each in one of its own:
//
//	go test ./benchmarks/figures -run '^$' -bench Timers
//
// Add -scale 0.01 for a quick trial.
package figures
