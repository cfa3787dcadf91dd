package explain_test

import (
	"log"
	"os"
	"strings"

	"github.com/weir-stream/weir/console/explain"
)

func Example() {
	spans, err := explain.Read(strings.NewReader(`{"span":"Checkpoint","ms":2050,"attributes":{"checkpointId":7,` +
		`"maxCheckpointStartDelayMs":40,"maxAsyncCheckpointDurationMs":2000,"commitMs":150,` +
		`"checkpointedSize":90000000,"fullSize":400000000,"slowestSubtask":"totals[1]"}}`))
	if err != nil {
		log.Fatal(err)
	}
	if err := explain.Write(os.Stdout, explain.Spans(spans)); err != nil {
		log.Fatal(err)
	}
	// Output:
	// Checkpoint 7, 2.2 s: slow upload
	//   start delay          40 ms  ▏
	//   upload               2.0 s  ████████████████████████████████████ ◀
	//   commit              150 ms  ██
	//   Slowest: totals[1]
	//   Facts:   wrote 90.0 MB of 400.0 MB
	//   Cause:   Storing the state of totals[1] at the checkpoint location took 2.0 s.
	//   Try:     If little was written, the location is slow to answer: check its latency and throttling, and keep it in the job's region.
	//   Try:     If much was written, checkpoint more often, or keep less state with a TTL.
	//
	// In 1 checkpoint and 0 starts: slow upload (1).
}
