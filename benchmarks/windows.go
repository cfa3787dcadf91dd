package benchmarks

import (
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

const (
	windowSize  = 10 * time.Second
	windowSlide = 2 * time.Second
	sessionGap  = 10 * time.Second
)

type windowed = operators.WindowResult[int64, int64]

// keysOf cuts each record down to its key.
func keysOf[T any](stream runtime.Stream[T], name string, key func(T) int64) operators.Keyed[int64, int64] {
	return operators.KeyBy(operators.Map(stream, name, func(v T) (int64, error) { return key(v), nil }), itself)
}

// q5 finds the auction with the most bids in each sliding window.
func q5(in *input) runtime.Stream[row] {
	counts := operators.WindowCount(keysOf(in.bids(), "auction", bidAuction), "count", operators.Sliding(windowSize, windowSlide))
	return best(counts, windowSlide)
}

// q7 finds the greatest bid in each tumbling window.
func q7(in *input) runtime.Stream[row] {
	prices := operators.WindowAggregate(offers(in), "greatest", operators.Tumbling(windowSize),
		func(price int64, o offer) int64 { return max(price, o.Price) },
		func(a, b int64) int64 { return max(a, b) })
	return best(prices, windowSize)
}

type score struct{ End, Auction, Value int64 }

// best keeps the greatest value of each window, and the smallest auction on a tie.
func best(results runtime.Stream[windowed], period time.Duration) runtime.Stream[row] {
	scores := operators.Map(results, "scores", func(w windowed) (score, error) { return score{w.End.UnixMilli(), w.Key, w.Value}, nil })
	winners := operators.WindowReduce(operators.KeyBy(scores, func(s score) int64 { return s.End }), "best", operators.Tumbling(period),
		func(a, b score) score {
			if b.Value > a.Value || b.Value == a.Value && b.Auction < a.Auction {
				return b
			}
			return a
		})
	return operators.Map(winners, "rows", func(w operators.WindowResult[int64, score]) (row, error) {
		return digest(w.Value.End, w.Value.Auction, w.Value.Value), nil
	})
}

type named struct {
	ID   int64
	Name string
}

// q8 finds the persons who opened auctions in the window in which they joined.
func q8(in *input) runtime.Stream[row] {
	names := operators.Map(in.persons(), "names", func(p person) (named, error) { return named{p.ID, p.Name}, nil })
	sellers := keysOf(in.auctions(), "seller", func(a auction) int64 { return a.Seller })
	newSellers := operators.WindowCoGroup(operators.KeyBy(names, func(p named) int64 { return p.ID }), sellers, "new-sellers", operators.Tumbling(windowSize),
		func(c *operators.WindowContext[int64, row], persons operators.WindowRecords[named], sales operators.WindowRecords[int64]) error {
			if sales.Len() > 0 {
				for p := range persons.All() {
					c.Emit(digest(p.ID, mark(p.Name), int64(sales.Len())))
				}
			}
			return nil
		})
	return operators.Map(newSellers, "rows", func(w operators.WindowResult[int64, row]) (row, error) { return w.Value, nil })
}

// q11 counts the bids in each bidder's sessions.
func q11(in *input) runtime.Stream[row] {
	bidders := keysOf(in.bids(), "bidder", func(b bid) int64 { return b.Bidder })
	return operators.Map(operators.WindowCount(bidders, "sessions", operators.Sessions(sessionGap)), "rows", func(w windowed) (row, error) {
		return digest(w.Key, w.Start.UnixMilli(), w.End.UnixMilli(), w.Value), nil
	})
}
