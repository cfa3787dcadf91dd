package operators_test

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

// printAll runs the stream's job.
func printAll[T any](stream runtime.Stream[T]) {
	for v, err := range memory.ToSeq(context.Background(), stream, "print") {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(v)
	}
}

func ExampleProcess() {
	sales := salesByShop(newSalesJob(), "sales", Sale{"north", 1, 300}, Sale{"north", 2, 200}, Sale{"south", 3, 50})
	takings := statebackend.Value[int]("takings")
	closing := operators.EventTimer("closing", func(c *operators.Context[string, string], _ time.Time) error {
		cents, _ := takings.Get(c)
		takings.Clear(c)
		c.Emit(fmt.Sprint(c.Key(), " took ", cents))
		return nil
	})
	printAll(operators.Process(sales, "first hour", func(c *operators.Context[string, string], s Sale) error {
		cents, open := takings.Get(c)
		if takings.Set(c, cents+s.Cents); !open {
			closing.Set(c, c.Time().Add(time.Hour))
		}
		return nil
	}, takings, closing))
	// Output:
	// north took 500
	// south took 50
}

func ExampleProcessInOrder() {
	sales := salesByShop(newSalesJob(), "sales", Sale{"north", 3, 30}, Sale{"north", 1, 10}, Sale{"north", 2, 20})
	printAll(operators.ProcessInOrder(sales, "in order", func(c *operators.Context[string, int], s Sale) error {
		c.Emit(s.Cents)
		return nil
	}))
	// Output:
	// 10
	// 20
	// 30
}

func ExampleIntervalJoin() {
	job := newSalesJob()
	sales := salesByShop(job, "sales", Sale{"north", 1, 300}, Sale{"north", 20, 200})
	refunds := salesByShop(job, "refunds", Sale{"north", 24, -200})
	printAll(operators.IntervalJoin(sales, refunds, "quick refunds", 0, 10*time.Minute, func(sale, refund Sale) (string, error) {
		return fmt.Sprint(sale.Cents, " refunded after ", refund.At().Sub(sale.At())), nil
	}))
	// Output: 200 refunded after 4m0s
}

func ExampleEnrich() {
	type Shop struct{ ID, Town string }
	job := newSalesJob()
	shops := runtime.Read(job, "shops", memory.Slice([]Shop{{"north", "Thurso"}}))
	sales := runtime.After(runtime.Read(job, "sales", memory.Slice([]Sale{{"north", 1, 300}, {"south", 2, 50}})), shops)
	printAll(operators.Enrich(
		operators.KeyBy(sales, func(s Sale) string { return s.Shop }),
		operators.TableOf(shops, func(s Shop) string { return s.ID }), "towns",
		func(c *operators.Context[string, string], sale Sale, shop Shop, found bool) error {
			if !found {
				shop.Town = "an unknown town"
			}
			c.Emit(fmt.Sprint(sale.Cents, " in ", shop.Town))
			return nil
		}))
	// Output:
	// 300 in Thurso
	// 50 in an unknown town
}

func ExampleBroadcast() {
	type Rule struct {
		Name  string
		Above int
	}
	job := newSalesJob()
	changes := runtime.Read(job, "rules", memory.Slice([]Rule{{"large", 100}, {"huge", 900}, {"huge", 250}}))
	sales := runtime.After(runtime.Read(job, "sales", memory.Slice([]Sale{{"north", 1, 300}, {"south", 2, 50}})), changes)
	rules := operators.Broadcast("rules", operators.TableOf(changes, func(r Rule) string { return r.Name }))
	printAll(operators.FlatMap(sales, "check", func(c *operators.Collector[string], s Sale) error {
		for rule := range rules.All(c) {
			if s.Cents > rule.Above {
				c.Emit(fmt.Sprint(s.Cents, " is ", rule.Name))
			}
		}
		return nil
	}, rules))
	// Output:
	// 300 is huge
	// 300 is large
}

func ExampleAsync() {
	sales := runtime.Read(newSalesJob(), "sales", memory.Slice([]Sale{{"north", 1, 300}, {"south", 2, 50}}))
	printAll(operators.Async(sales, "receipts", func(_ context.Context, s Sale) (string, error) {
		return fmt.Sprint("receipt for ", s.Cents), nil // a real one would ask a server
	}, operators.AsyncOptions{Limit: 50, Timeout: time.Second, Retries: 3}))
	// Output:
	// receipt for 300
	// receipt for 50
}

func ExampleDeduplicateByEventTime() {
	sales := salesByShop(newSalesJob(), "sales", Sale{"north", 1, 300}, Sale{"north", 4, 200}, Sale{"north", 11, 50})
	printAll(operators.DeduplicateByEventTime(sales, "first in ten minutes", 10*time.Minute))
	// Output:
	// {north 1 300}
	// {north 11 50}
}

func ExampleTopNPer() {
	sales := salesByShop(newSalesJob(), "sales", Sale{"north", 1, 100}, Sale{"north", 2, 300}, Sale{"north", 3, 200}, Sale{"north", 12, 50})
	best := operators.TopNPer(sales, "best", 10*time.Minute, 2, func(a, b Sale) int { return cmp.Compare(a.Cents, b.Cents) })
	printAll(operators.Map(best, "describe", func(r operators.Ranking[string, Sale]) (string, error) {
		return fmt.Sprint(r.Start.Format("15:04 "), r.Top), nil
	}))
	// Output:
	// 09:00 [{north 2 300} {north 3 200}]
	// 09:10 [{north 12 50}]
}
