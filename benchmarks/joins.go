package benchmarks

import (
	"time"

	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/statebackend"
)

func auctionID(a auction) int64 { return a.ID }

// q3 joins persons from three states with their auctions of one category.
func q3(in *input) runtime.Stream[row] {
	locals := operators.Filter(in.persons(), "locals", func(p person) bool { return p.State == "OR" || p.State == "ID" || p.State == "CA" })
	return join(operators.KeyBy(locals, func(p person) int64 { return p.ID }),
		operators.KeyBy(oneCategory(in), func(a auction) int64 { return a.Seller }),
		func(p person, a auction) row { return digest(p.ID, a.ID, mark(p.Name), mark(p.City)) })
}

// q20 joins the auctions of one category with their bids.
func q20(in *input) runtime.Stream[row] {
	return join(operators.KeyBy(oneCategory(in), auctionID), operators.KeyBy(in.bids(), bidAuction),
		func(a auction, b bid) row { return digest(a.ID, b.Bidder, b.Price, mark(a.Description), mark(b.URL)) })
}

func oneCategory(in *input) runtime.Stream[auction] {
	return operators.Filter(in.auctions(), "category", func(a auction) bool { return a.Category == 10 })
}

// join is unbounded and one to many: the many wait in a list until their one arrives.
func join[One, Many any](ones operators.Keyed[int64, One], many operators.Keyed[int64, Many], combine func(One, Many) row) runtime.Stream[row] {
	arrived, waiting := statebackend.Value[One]("one"), statebackend.List[Many]("waiting")
	return operators.CoProcess(ones, many, "join",
		func(c *keyed, one One) error {
			arrived.Set(c, one)
			for m := range waiting.All(c) {
				c.Emit(combine(one, m))
			}
			waiting.Clear(c)
			return nil
		},
		func(c *keyed, m Many) error {
			if one, ok := arrived.Get(c); ok {
				c.Emit(combine(one, m))
			} else {
				waiting.Append(c, m)
			}
			return nil
		}, arrived, waiting)
}

// An offer is a bid cut down as on the Flink side.
type offer struct{ Auction, Price, Time int64 }

func offers(in *input) operators.Keyed[int64, offer] {
	cut := operators.Map(in.bids(), "offers", func(b bid) (offer, error) { return offer{b.Auction, b.Price, b.Time}, nil })
	return operators.KeyBy(cut, func(o offer) int64 { return o.Auction })
}

// q9 finds each auction's winning bid when it expires.
func q9(in *input) runtime.Stream[row] {
	open, bids := statebackend.Value[auction]("auction"), statebackend.List[offer]("bids")
	expiry := operators.EventTimer("expiry", func(c *keyed, _ time.Time) error {
		a, _ := open.Get(c)
		var price, valid int64
		for o := range bids.All(c) {
			if a.Time <= o.Time && o.Time <= a.Expires {
				price, valid = max(price, o.Price), valid+1
			}
		}
		if valid > 0 {
			c.Emit(digest(a.ID, price, valid, mark(a.Item)))
		}
		open.Clear(c)
		bids.Clear(c)
		return nil
	})
	return operators.CoProcess(operators.KeyBy(in.auctions(), auctionID), offers(in), "winning-bid",
		func(c *keyed, a auction) error {
			open.Set(c, a)
			expiry.Set(c, time.UnixMilli(a.Expires))
			return nil
		},
		func(c *keyed, o offer) error {
			bids.Append(c, o)
			return nil
		}, open, bids, expiry)
}
