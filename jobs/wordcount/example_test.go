package wordcount_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/jobs/wordcount"
	"github.com/weir-stream/weir/runtime"
)

func ExampleCount() {
	job := runtime.NewJob("wordcount")
	lines := runtime.Read(job, "lines", memory.Slice([]string{"To be, or\tnot", "", "  to be,"}))
	for o, err := range memory.ToSeq(context.Background(), wordcount.Count(lines), "print") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(o.Word, o.Count)
	}
	// Unordered output:
	// To 1
	// be, 1
	// or 1
	// not 1
	// to 1
	// be, 2
}
