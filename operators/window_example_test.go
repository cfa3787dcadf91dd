package operators_test

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

type Sale struct {
	Shop   string
	Minute int
	Cents  int
}

func (s Sale) At() time.Time { return time.Date(2026, 3, 1, 9, s.Minute, 0, 0, time.UTC) }

func newSalesJob() *runtime.Job {
	return runtime.NewJob("sales", runtime.Parallelism(1), runtime.LateRecords(runtime.Stop()), runtime.Logger(slog.New(slog.DiscardHandler)))
}

func salesByShop(job *runtime.Job, name string, sales ...Sale) operators.Keyed[string, Sale] {
	stream := runtime.Read(job, name, memory.Slice(sales), runtime.EventTime(Sale.At, 5*time.Minute))
	return operators.KeyBy(stream, func(s Sale) string { return s.Shop })
}

func printWindows[V any](results runtime.Stream[operators.WindowResult[string, V]]) {
	for r, err := range memory.ToSeq(context.Background(), results, "print") {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(r.Key, r.Start.Format("15:04"), r.End.Format("15:04"), r.Value)
	}
}

func ExampleWindowCount() {
	sales := salesByShop(newSalesJob(), "sales", Sale{"north", 1, 300}, Sale{"north", 7, 250}, Sale{"north", 4, 900})

	printWindows(operators.WindowCount(sales, "sales per 10 minutes", operators.Sliding(10*time.Minute, 5*time.Minute)))
	// Output:
	// north 08:55 09:05 2
	// north 09:00 09:10 3
	// north 09:05 09:15 1
}

func ExampleWindowAggregate() {
	sales := salesByShop(newSalesJob(), "sales", Sale{"north", 1, 300}, Sale{"north", 7, 250}, Sale{"north", 4, 900}, Sale{"north", 20, 100})

	printWindows(operators.WindowAggregate(sales, "takings per rush", operators.Sessions(3*time.Minute),
		func(cents int, s Sale) int { return cents + s.Cents },
		func(a, b int) int { return a + b }))
	// Output:
	// north 09:01 09:10 1450
	// north 09:20 09:23 100
}

func ExampleWindowReduce() {
	sales := salesByShop(newSalesJob(), "sales", Sale{"north", 1, 300}, Sale{"north", 4, 900}, Sale{"north", 12, 250})

	printWindows(operators.WindowReduce(sales, "largest sale", operators.Tumbling(10*time.Minute), func(a, b Sale) Sale {
		if b.Cents > a.Cents {
			return b
		}
		return a
	}))
	// Output:
	// north 09:00 09:10 {north 4 900}
	// north 09:10 09:20 {north 12 250}
}

func ExampleWindowProcess() {
	sales := salesByShop(newSalesJob(), "sales", Sale{"north", 7, 250}, Sale{"north", 4, 900}, Sale{"north", 9, 300})

	printWindows(operators.WindowProcess(sales, "changes", operators.Tumbling(time.Hour),
		func(c *operators.WindowContext[string, int], sales operators.WindowRecords[Sale]) error {
			previous := 0
			for s := range sales.All() { // in time order
				c.Emit(s.Cents - previous)
				previous = s.Cents
			}
			return nil
		}))
	// Output:
	// north 09:00 10:00 900
	// north 09:00 10:00 -650
	// north 09:00 10:00 50
}

func ExampleWindowCoGroup() {
	job := newSalesJob()
	sales := salesByShop(job, "sales", Sale{"north", 1, 300}, Sale{"north", 4, 900})
	refunds := salesByShop(job, "refunds", Sale{"north", 8, 300}, Sale{"north", 15, 900})

	printWindows(operators.WindowCoGroup(sales, refunds, "net sales", operators.Tumbling(10*time.Minute),
		func(c *operators.WindowContext[string, int], sales, refunds operators.WindowRecords[Sale]) error {
			c.Emit(sales.Len() - refunds.Len())
			return nil
		}))
	// Output:
	// north 09:00 09:10 1
	// north 09:10 09:20 -1
}

func ExampleWindowJoin() {
	job := newSalesJob()
	sales := salesByShop(job, "sales", Sale{"north", 1, 300}, Sale{"north", 4, 900})
	refunds := salesByShop(job, "refunds", Sale{"north", 8, 300}, Sale{"north", 15, 900})

	printWindows(operators.WindowJoin(sales, refunds, "same amount", operators.Tumbling(10*time.Minute),
		func(sale, refund Sale) (bool, error) { return sale.Cents == refund.Cents, nil }))
	// Output:
	// north 09:00 09:10 true
	// north 09:00 09:10 false
}
