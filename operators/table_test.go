package operators_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/weirtest"
)

func isTombstone(row datum) bool { return row.ID%5 == 4 }

func tableOf(rows runtime.Stream[datum]) operators.Table[int, datum] {
	return operators.TableOf(rows, datum.key).DeleteIf(isTombstone)
}

// A lookup is one way to emit what a table has for each record.
type lookup struct {
	whole bool // it emits all rows as well
	build func(records runtime.Stream[datum], table operators.Table[int, datum]) runtime.Stream[string]
}

func describeLookup(d, row datum, found bool, all []datum) string {
	return fmt.Sprint(d.ID, row, found, all)
}

// lookUp also scribbles on the rows, which must not change the table.
func lookUp(c operators.Scope, table *operators.BroadcastTable[int, datum], d datum) string {
	row, found := table.Get(c, d.Key)
	all := slices.Collect(table.All(c))
	text := describeLookup(d, row, found, all)
	for _, row := range append(all, row) {
		clear(row.Tags)
	}
	return text
}

var lookups = map[string]lookup{
	"Enrich": {false, func(records runtime.Stream[datum], table operators.Table[int, datum]) runtime.Stream[string] {
		return operators.Enrich(byKey(records), table, "look", func(c *operators.Context[int, string], d, row datum, found bool) error {
			c.Emit(describeLookup(d, row, found, nil))
			return nil
		})
	}},
	"keyed Broadcast": {true, func(records runtime.Stream[datum], table operators.Table[int, datum]) runtime.Stream[string] {
		rules := operators.Broadcast("rules", table)
		return operators.Process(operators.KeyBy(records, func(d datum) int { return d.ID }), "look", func(c *operators.Context[int, string], d datum) error {
			c.Emit(lookUp(c, rules, d))
			return nil
		}, rules)
	}},
	"unkeyed Broadcast": {true, func(records runtime.Stream[datum], table operators.Table[int, datum]) runtime.Stream[string] {
		rules := operators.Broadcast("rules", table)
		return operators.FlatMap(records.Rebalance(), "look", func(c *operators.Collector[string], d datum) error {
			c.Emit(lookUp(c, rules, d))
			return nil
		}, rules)
	}},
}

// model takes input 0 as the records, and input 1 as the table.
func (l lookup) model(arrivals []arrival) (model []string) {
	rows := map[int]datum{}
	for _, a := range arrivals {
		switch row, found := rows[a.Key]; {
		case a.input == 0:
			var all []datum
			if l.whole {
				all = slices.SortedFunc(maps.Values(rows), func(a, b datum) int { return a.Key - b.Key })
			}
			model = append(model, stamped(describeLookup(a.datum, row, found, all), a.At))
		case isTombstone(a.datum):
			delete(rows, a.Key)
		default:
			rows[a.Key] = a.datum
		}
	}
	return model
}

func TestTablesMatchTheirModel(t *testing.T) {
	for name, l := range lookups {
		t.Run(name, func(t *testing.T) {
			eachTrial(t, func(tr *trial) {
				// Where the inputs race, only loading the table first makes the result certain.
				tr.play(func(job *runtime.Job) {
					records, rows := tr.read(job, 0), tr.read(job, 1)
					if !tr.lockstep {
						records = runtime.After(records, rows)
					}
					observe(tr, "out", l.build(records, tableOf(rows)))
				})
				if !tr.lockstep {
					slices.SortStableFunc(tr.arrivals, func(a, b arrival) int { return b.input - a.input })
				}
				tr.want("out", l.model(tr.arrivals))
			})
		})
	}
}

func TestALiveTableIsLoadedFirstAndThenFollowed(t *testing.T) {
	h := weirtest.New(t, runtime.Parallelism(2))
	records, rows, out := weirtest.NewInput[datum](h), weirtest.NewInput[datum](h), weirtest.NewOutput[string](h)
	h.Start(func(job *runtime.Job) {
		table := runtime.Read(job, "rows", rows.Source())
		runtime.Write(lookups["Enrich"].build(runtime.After(runtime.Read(job, "records", records.Source()), table), tableOf(table)), "out", out.Sink())
	})
	const n = 10_000 // more than a source may hand over while it waits
	records.Queue(make([]datum, n)...)
	rows.Send(datum{ID: 10})
	out.Want()
	rows.CaughtUp()
	if got := out.Take(); !slices.Equal(got, slices.Repeat([]string{describeLookup(datum{}, datum{ID: 10}, true, nil)}, n)) {
		t.Errorf("got %d results, want %d that all found the row", len(got), n)
	}
	h.Rescale(3)
	rows.Send(datum{ID: 20})
	records.Send(datum{ID: 2})
	out.Want(describeLookup(datum{ID: 2}, datum{ID: 20}, true, nil))
}
