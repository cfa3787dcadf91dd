package benchmarks

import (
	"slices"

	"github.com/weir-stream/weir/runtime"
)

type workload struct {
	name string
	// prepare, if set, runs before the clock starts.
	prepare func(*input) error
	build   func(*input) runtime.Stream[row]
}

var workloads = []workload{
	{name: "q1", build: q1},
	{name: "q3", build: q3},
	{name: "q5", build: q5},
	{name: "q7", build: q7},
	{name: "q8", build: q8},
	{name: "q9", build: q9},
	{name: "q11", build: q11},
	{name: "q18", build: q18},
	{name: "q20", build: q20},
	{name: "jsonl", prepare: writeBids, build: jsonLines},
	{name: "accounts", build: accounts},
	{name: "backpressure", build: backpressure},
}

// Workloads returns the names that [Config.Workload] may have.
func Workloads() []string {
	names := make([]string, len(workloads))
	for i, w := range workloads {
		names[i] = w.name
	}
	return names
}

func findWorkload(name string) (workload, bool) {
	if i := slices.Index(Workloads(), name); i >= 0 {
		return workloads[i], true
	}
	return workload{}, false
}
