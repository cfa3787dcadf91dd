package benchmarks_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/weir-stream/weir/benchmarks"
)

// Flink prints the same two numbers for "flink/run q9 --events 200000 --seed 2".
func ExampleRun() {
	config := benchmarks.Defaults()
	config.Workload, config.Events, config.Seed, config.Logger = "q9", 200_000, 2, slog.New(slog.DiscardHandler)
	var out bytes.Buffer
	if err := benchmarks.Run(context.Background(), config, &out); err != nil {
		fmt.Println(err)
		return
	}
	lines := bytes.Fields(out.Bytes())
	var result benchmarks.Result
	fmt.Println(json.Unmarshal(lines[len(lines)-1], &result), result.Rows, result.Digest)
	// Output: <nil> 11703 3cb588c6a4695319
}
