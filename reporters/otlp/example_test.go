package otlp_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/weir-stream/weir/reporters/otlp"
	"github.com/weir-stream/weir/traces"
)

// Any exporter will do. Without options, New follows the OTEL_* variables.
func ExampleExporter() {
	ctx := context.Background()
	exporter := tracetest.NewInMemoryExporter()
	d, err := traces.NewDispatcher(ctx, traces.Job{Name: "fraud"}, otlp.New(otlp.Exporter(exporter)))
	if err != nil {
		log.Fatal(err)
	}
	d.Add(traces.Span{Scope: "rules", Name: "Reload", Failure: "no such file"})
	d.Close(ctx)

	span := exporter.GetSpans()[0]
	fmt.Println(span.Name, span.Status.Code, span.Status.Description)
	// Output: Reload Error no such file
}
