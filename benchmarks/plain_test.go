package benchmarks

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
)

// plain computes a workload with loops and maps. It shares no code with the
// jobs, not even the generator, and makes only the fields that a digest shows.
type plain struct {
	seed, events, keys int64
	rows               int64
	sum                uint64
}

func plainAnswer(c Config) (rows int64, digest string) {
	p := &plain{seed: c.Seed, events: c.Events, keys: c.Keys}
	map[string]func(){
		"q1": p.q1, "q3": p.q3, "q5": p.q5, "q7": p.q7, "q8": p.q8, "q9": p.q9, "q11": p.q11, "q18": p.q18, "q20": p.q20,
		"accounts": p.accounts, "jsonl": p.counts, "backpressure": p.counts,
	}[c.Workload]()
	return p.rows, fmt.Sprintf("%016x", p.sum)
}

func scramble(z uint64) uint64 {
	z ^= z >> 30
	z *= 0xBF58476D1CE4E5B9
	z ^= z >> 27
	z *= 0x94D049BB133111EB
	return z ^ z>>31
}

func (p *plain) emit(fields ...int64) {
	h := uint64(0)
	for _, f := range fields {
		h = scramble(h + uint64(f+1))
	}
	p.rows, p.sum = p.rows+1, p.sum+h
}

// each calls f for the events whose place in their block is first to last.
func (p *plain) each(first, last int64, f func(e event)) {
	for i := range p.events {
		if first <= i%50 && i%50 <= last {
			f(event{p.seed, i})
		}
	}
}

func (p *plain) persons(f func(event))  { p.each(0, 0, f) }
func (p *plain) auctions(f func(event)) { p.each(1, 3, f) }
func (p *plain) bids(f func(event))     { p.each(4, 49, f) }

type event struct{ seed, i int64 }

func (e event) r(k int64) int64 {
	return int64(scramble(uint64(e.seed)+uint64(16*e.i+k+1)*0x9E3779B97F4A7C15) >> 1)
}

func (e event) time() int64 {
	if x := e.r(0); x%10 == 0 {
		return 1700000000000 + e.i/100 - x/10%1000
	}
	return 1700000000000 + e.i/100
}

func (e event) price() int64 {
	price := 1 + e.r(3)%999
	for range e.r(3) / 999 % 6 {
		price *= 10
	}
	return price
}

func (e event) who(k, hot int64) int64 {
	if e.r(k)%4 > 0 {
		return 1000 + e.i/50/100*100 + hot
	}
	return 1000 + max(0, e.i/50-1000+e.r(k)/4%1011)
}

func (e event) bidsOn() int64 {
	last := 3*(e.i/50) + 2
	if e.r(1)%2 > 0 {
		return 1000 + last/100*100
	}
	return 1000 + max(0, last-100+e.r(1)/2%111)
}

func (e event) personID() int64  { return 1000 + e.i/50 }
func (e event) auctionID() int64 { return 1000 + 3*(e.i/50) + e.i%50 - 1 }
func (e event) seller() int64    { return e.who(1, 0) }
func (e event) bidder() int64    { return e.who(2, 1) }
func (e event) category() int64  { return 10 + e.r(2)%5 }

// mark is that of the string which the kth number picks from a pool.
func (e event) mark(pool, k int64) int64 {
	length := []int64{12, 48, 160}[pool]
	return 256*length + 'a' + int64(scramble(uint64(pool<<40+e.r(k)%65536<<8+length-1))>>1%26)
}

// by groups one kind of event.
func by[K comparable](kind func(func(event)), key func(event) K) map[K][]event {
	groups := map[K][]event{}
	kind(func(e event) { groups[key(e)] = append(groups[key(e)], e) })
	return groups
}

func (p *plain) q1() {
	p.bids(func(b event) { p.emit(b.bidsOn(), b.bidder(), b.price()*908/1000, b.time()) })
}

func (p *plain) q3() {
	sales := by(p.auctions, event.seller)
	p.persons(func(e event) {
		for _, a := range sales[e.personID()] {
			if state := e.r(4) % 6; 1 <= state && state <= 3 && a.category() == 10 {
				p.emit(e.personID(), a.auctionID(), e.mark(0, 1), e.mark(0, 3))
			}
		}
	})
}

func (p *plain) q5() { p.winners(2000, func(n int64, _ event) int64 { return n + 1 }) }
func (p *plain) q7() { p.winners(10000, func(n int64, b event) int64 { return max(n, b.price()) }) }

func (p *plain) winners(slide int64, add func(int64, event) int64) {
	windows := map[int64]map[int64]int64{}
	p.bids(func(b event) {
		for end := b.time()/slide*slide + slide; end-10000 <= b.time(); end += slide {
			if windows[end] == nil {
				windows[end] = map[int64]int64{}
			}
			windows[end][b.bidsOn()] = add(windows[end][b.bidsOn()], b)
		}
	})
	for end, values := range windows {
		winner := slices.MaxFunc(slices.Sorted(maps.Keys(values)), func(a, b int64) int { return cmp.Compare(values[a], values[b]) })
		p.emit(end, winner, values[winner])
	}
}

func (p *plain) q8() {
	sales := by(p.auctions, func(a event) [2]int64 { return [2]int64{a.seller(), a.time() / 10000} })
	p.persons(func(e event) {
		if n := len(sales[[2]int64{e.personID(), e.time() / 10000}]); n > 0 {
			p.emit(e.personID(), e.mark(0, 1), int64(n))
		}
	})
}

func (p *plain) q9() {
	bids := by(p.bids, event.bidsOn)
	p.auctions(func(a event) {
		var prices []int64
		for _, b := range bids[a.auctionID()] {
			if wait := b.time() - a.time(); 0 <= wait && wait <= 1+a.r(4)%2000 {
				prices = append(prices, b.price())
			}
		}
		if len(prices) > 0 {
			p.emit(a.auctionID(), slices.Max(prices), int64(len(prices)), a.mark(1, 5))
		}
	})
}

func (p *plain) q11() {
	for bidder, bids := range by(p.bids, event.bidder) {
		slices.SortFunc(bids, func(a, b event) int { return cmp.Compare(a.time(), b.time()) })
		first := 0
		for n, b := range bids {
			if n+1 == len(bids) || bids[n+1].time() > b.time()+10000 {
				p.emit(bidder, bids[first].time(), b.time()+10000, int64(n+1-first))
				first = n + 1
			}
		}
	}
}

func (p *plain) q18() {
	for pair := range by(p.bids, func(b event) [2]int64 { return [2]int64{b.bidder(), b.bidsOn()} }) {
		p.emit(pair[:]...)
	}
}

func (p *plain) q20() {
	bids := by(p.bids, event.bidsOn)
	p.auctions(func(a event) {
		for _, b := range bids[a.auctionID()] {
			if a.category() == 10 {
				p.emit(a.auctionID(), b.bidder(), b.price(), a.mark(2, 6), b.mark(1, 5))
			}
		}
	})
}

func (p *plain) accounts() {
	counts := map[int64]int64{}
	p.each(0, 49, func(e event) {
		key := e.r(1) % p.keys
		counts[key]++
		at := counts[key] % 96
		word := binary.BigEndian.AppendUint64(nil, scramble(uint64(16*key+at/8+1)))
		p.emit(key, counts[key], int64(word[at%8]))
	})
}

func (p *plain) counts() {
	for id, bids := range by(p.bids, event.bidsOn) {
		for n := range bids {
			p.emit(id, int64(n+1))
		}
	}
}
