package benchmarks

import (
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

type keyed = operators.Context[int64, row]

func itself(key int64) int64 { return key }
func bidAuction(b bid) int64 { return b.Auction }

// q1 converts each bid's currency.
func q1(in *input) runtime.Stream[row] {
	return operators.Map(in.bids(), "convert", func(b bid) (row, error) {
		return digest(b.Auction, b.Bidder, b.Price*908/1000, b.Time), nil
	})
}

// q18 keeps each bidder's last bid on each auction.
func q18(in *input) runtime.Stream[row] {
	last := statebackend.Value[bid]("last")
	pairs := operators.KeyBy(in.bids(), func(b bid) int64 { return b.Bidder<<32 | b.Auction })
	return operators.Process(pairs, "last-bid", func(c *keyed, b bid) error {
		old, ok := last.Get(c)
		if !ok {
			c.Emit(digest(b.Bidder, b.Auction))
		}
		if !ok || b.Time >= old.Time {
			last.Set(c, b)
		}
		return nil
	}, last)
}

type account struct {
	Count   int64
	Profile [96]byte
}

// accounts reads and writes a random key for every event.
func accounts(in *input) runtime.Stream[row] {
	g, keys := in.generator, uint64(in.config.Keys)
	touched := operators.Map(in.events(), "keys", func(i uint64) (int64, error) { return int64(g.random(i, 1) % keys), nil })
	state := statebackend.Value[account]("account")
	return operators.Process(operators.KeyBy(touched, itself), "accounts", func(c *keyed, key int64) error {
		a, ok := state.Get(c)
		if !ok {
			a.Profile = profile(key)
		}
		a.Count++
		state.Set(c, a)
		c.Emit(digest(key, a.Count, int64(a.Profile[a.Count%int64(len(a.Profile))])))
		return nil
	}, state)
}

// backpressure is far slower than its source, so that every queue is full.
func backpressure(in *input) runtime.Stream[row] { return countBids(in.bids(), time.Millisecond) }

// countBids emits each auction's running count, and sleeps for every bid.
func countBids(bids runtime.Stream[bid], sleep time.Duration) runtime.Stream[row] {
	count := statebackend.Value[int64]("count")
	return operators.Process(operators.KeyBy(bids, bidAuction), "count", func(c *keyed, b bid) error {
		n, _ := count.Get(c)
		count.Set(c, n+1)
		if sleep > 0 {
			time.Sleep(sleep)
		}
		c.Emit(digest(b.Auction, n+1))
		return nil
	}, count)
}
