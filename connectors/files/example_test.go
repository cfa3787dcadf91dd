package files_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/weir-stream/weir/connectors/files"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/runtime"
)

// Turns CSV into JSON Lines. The second run finds nothing left to do.
func Example() {
	type Order struct {
		ID   int64  `json:"id"`
		City string `json:"city"`
	}
	dir, err := os.MkdirTemp("", "orders")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	in, out := filepath.Join(dir, "orders.csv"), filepath.Join(dir, "out")
	if err := os.WriteFile(in, []byte("ID;City\r\n1;Oslo\r\n2;Lima\r\n"), 0o600); err != nil {
		log.Fatal(err)
	}

	for range 2 {
		job := runtime.NewJob("convert", runtime.Logger(slog.New(slog.DiscardHandler)),
			runtime.Checkpoints(filepath.Join(out, "_checkpoints"), time.Minute))
		orders := runtime.Read(job, "orders", files.Source(in, format.CSV[Order]()))
		runtime.Write(orders, "json", files.Sink(out, format.JSON[Order]()))
		if err := job.Run(context.Background()); err != nil {
			log.Fatal(err)
		}
	}

	written, _ := filepath.Glob(filepath.Join(out, "part-*"))
	for _, name := range written {
		data, _ := os.ReadFile(name)
		fmt.Print(string(data))
	}
	// Output:
	// {"id":1,"city":"Oslo"}
	// {"id":2,"city":"Lima"}
}
