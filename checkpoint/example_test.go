package checkpoint_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/runtime"
)

// A host reads a job's figures from the job, and its newest checkpoint from the location.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "checkpoints")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	job := runtime.NewJob("words", runtime.Checkpoints(dir, time.Hour), runtime.Logger(slog.New(slog.DiscardHandler)))
	runtime.Read(job, "read", memory.Slice([]string{"over", "the", "weir"}))
	if err := job.Run(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", job.Stats().Counts())

	location, err := checkpoint.OpenLocation(ctx, dir, time.Minute)
	if err != nil {
		log.Fatal(err)
	}
	defer location.Close()
	tip, err := location.Tip(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tip.Job, tip.Checkpoint.ID, tip.Checkpoint.Steps[0].Name, tip.Checkpoint.Finished)
	// Output:
	// {Completed:1 Failed:0 InProgress:0 Restores:0}
	// words 1 read true
}
