package benchmarks

import (
	"encoding/binary"
	"sync"
)

// Events come in blocks: one person, then auctions, then bids.
const (
	blockEvents   = 50
	blockAuctions = 3
	firstID       = 1000
	firstTime     = 1_700_000_000_000
)

type person struct {
	ID, Time                        int64
	Name, Email, City, State, Extra string
}

type auction struct {
	ID, Seller, Category, Reserve, Time, Expires int64
	Item, Description, Extra                     string
}

type bid struct {
	Auction int64  `json:"auction"`
	Bidder  int64  `json:"bidder"`
	Price   int64  `json:"price"`
	Time    int64  `json:"time"`
	Channel string `json:"channel"`
	URL     string `json:"url"`
}

func isPerson(i uint64) bool  { return i%blockEvents == 0 }
func isBid(i uint64) bool     { return i%blockEvents > blockAuctions }
func isAuction(i uint64) bool { return !isPerson(i) && !isBid(i) }

// A generator makes each event from its index alone.
type generator struct {
	seed uint64
	pools
}

type pools struct{ short, medium, long pool }

var sharedPools = sync.OnceValue(func() pools { return pools{newPool(0, 12), newPool(1, 48), newPool(2, 160)} })

func newGenerator(seed int64) *generator { return &generator{uint64(seed), sharedPools()} }

func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}

// random returns the kth random number of event i.
func (g *generator) random(i, k uint64) uint64 {
	return mix(g.seed+(16*i+k+1)*0x9E3779B97F4A7C15) >> 1
}

// These helpers take a random number rather than draw one, which keeps them
// small enough to inline. They choose by assignment, which compiles to a
// conditional move: a branch on a random bit would mostly be mispredicted.

func timeOf(i, x uint64) int64 {
	delay := x / 10 % 1000
	if x%10 != 0 {
		delay = 0
	}
	return int64(firstTime + i/100 - delay)
}

var powersOfTen = [...]uint64{1, 10, 100, 1000, 10_000, 100_000}

func priceOf(x uint64) int64 { return int64((1 + x%999) * powersOfTen[x/999%6]) }

// personOf picks a hot person three times in four, and otherwise a recent one.
func personOf(block, hot, x uint64) int64 {
	id, hotID := max(0, int64(block-1000+x/4%1011)), int64(block/100*100+hot)
	if x%4 > 0 {
		id = hotID
	}
	return firstID + id
}

// auctionOf picks a hot auction half of the time, and otherwise a recent one.
func auctionOf(block, x uint64) int64 {
	last := blockAuctions*block + 2
	id, hotID := max(0, int64(last-100+x/2%111)), int64(last/100*100)
	if x%2 > 0 {
		id = hotID
	}
	return firstID + id
}

var states = [...]string{"AZ", "CA", "ID", "OR", "WA", "WY"}

func (g *generator) person(i uint64) person {
	return person{
		ID:    int64(firstID + i/blockEvents),
		Time:  timeOf(i, g.random(i, 0)),
		Name:  g.short.pick(g.random(i, 1)),
		Email: g.short.pick(g.random(i, 2)),
		City:  g.short.pick(g.random(i, 3)),
		State: states[g.random(i, 4)%6],
		Extra: g.long.pick(g.random(i, 5)),
	}
}

func (g *generator) auction(i uint64) auction {
	block, time := i/blockEvents, timeOf(i, g.random(i, 0))
	return auction{
		ID:          int64(firstID + blockAuctions*block + i%blockEvents - 1),
		Time:        time,
		Seller:      personOf(block, 0, g.random(i, 1)),
		Category:    int64(10 + g.random(i, 2)%5),
		Reserve:     priceOf(g.random(i, 3)),
		Expires:     time + int64(1+g.random(i, 4)%2000),
		Item:        g.medium.pick(g.random(i, 5)),
		Description: g.long.pick(g.random(i, 6)),
		Extra:       g.long.pick(g.random(i, 7)),
	}
}

func (g *generator) bid(i uint64) bid {
	block := i / blockEvents
	return bid{
		Time:    timeOf(i, g.random(i, 0)),
		Auction: auctionOf(block, g.random(i, 1)),
		Bidder:  personOf(block, 1, g.random(i, 2)),
		Price:   priceOf(g.random(i, 3)),
		Channel: g.short.pick(g.random(i, 4)),
		URL:     g.medium.pick(g.random(i, 5)),
	}
}

// profile returns the incompressible bytes that belong to an account.
func profile(key int64) (p [96]byte) {
	for k := range uint64(len(p) / 8) {
		binary.BigEndian.PutUint64(p[8*k:], mix(16*uint64(key)+k+1))
	}
	return p
}

const poolEntries = 1 << 16

// A pool is strings of one length, end to end, so that picking one reads no memory.
type pool struct {
	text   string
	length uint64
}

func newPool(id, length uint64) pool {
	text := make([]byte, 0, poolEntries*length)
	for n := range uint64(poolEntries) {
		for c := range length {
			text = append(text, byte('a'+(mix(id<<40+n<<8+c)>>1)%26))
		}
	}
	return pool{string(text), length}
}

func (p *pool) pick(x uint64) string {
	start := x % poolEntries * p.length
	return p.text[start : start+p.length]
}
