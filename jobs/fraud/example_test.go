package fraud_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weir-stream/weir/connectors/files"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/jobs/fraud"
	"github.com/weir-stream/weir/runtime"
)

func ExampleDetect() {
	job := runtime.NewJob("fraud", runtime.LateRecords(runtime.Stop()))
	payments := runtime.Read(job, "payments", files.Source("payments.jsonl", format.JSON[fraud.Payment]()), fraud.Timing())
	for a, err := range memory.ToSeq(context.Background(), fraud.Detect(payments), "print") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s, then %s after %v\n", a.Hit.Card, a.Probe.Merchant, a.Hit.Merchant, a.Hit.Time.Sub(a.Probe.Time))
	}
	// Unordered output:
	// card-42: app store, then electronics after 27s
	// card-65: charity, then jeweller after 6s
}
