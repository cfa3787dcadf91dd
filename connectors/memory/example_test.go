package memory_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"strings"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

// Feeds a job from a channel, and ranges over its results.
func Example() {
	words := make(chan string)
	go func() {
		defer close(words)
		words <- "over"
		words <- "weir"
	}()

	job := runtime.NewJob("shout", runtime.Logger(slog.New(slog.DiscardHandler)))
	loud := operators.Map(runtime.Read(job, "words", memory.Channel(words)), "upper",
		func(word string) (string, error) { return strings.ToUpper(word), nil })
	for word, err := range memory.ToSeq(context.Background(), loud, "results") {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(word)
	}
	// Output:
	// OVER
	// WEIR
}
