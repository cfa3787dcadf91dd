package sessions_test

import (
	"context"
	"fmt"
	"log"

	"github.com/weir-stream/weir/connectors/files"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/jobs/sessions"
	"github.com/weir-stream/weir/runtime"
)

func ExampleVisits() {
	job := runtime.NewJob("sessions", runtime.LateRecords(runtime.Stop()))
	views := runtime.Read(job, "views", files.Source("views.jsonl", format.JSON[sessions.View]()), sessions.Timing())
	for v, err := range memory.ToSeq(context.Background(), sessions.Visits(views), "print") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %d from %s to %s in %v\n", v.First.User, v.Views, v.First.Page, v.Last.Page, v.Last.Time.Sub(v.First.Time))
	}
	// Unordered output:
	// user-1: 3 from / to /signup in 14m10s
	// user-2: 4 from /docs to /download in 52m20s
	// user-3: 1 from /blog to /blog in 0s
	// user-1: 2 from /login to /account in 25s
}
