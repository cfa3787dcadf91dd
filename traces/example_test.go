package traces_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weir-stream/weir/traces"
)

func ExampleReporterFunc() {
	sizes := traces.ReporterFunc(func(s traces.Span) {
		size, _ := s.Int("fullSize")
		fmt.Println(s.Name, size)
	})

	ctx := context.Background()
	d, err := traces.NewDispatcher(ctx, traces.Job{Name: "fraud"}, traces.Include(sizes, "Check*"))
	if err != nil {
		log.Fatal(err)
	}
	d.Add(traces.Span{Name: "JobInitialization"})
	d.Add(traces.Span{Name: "Checkpoint", Attributes: []traces.Attribute{traces.Int("fullSize", 4096)}})
	d.Close(ctx)
	// Output: Checkpoint 4096
}
