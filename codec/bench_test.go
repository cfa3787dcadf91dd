package codec_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/codec"
)

type (
	account struct {
		Balance int64
		Pad     [96]byte
	}
	bid struct {
		Auction, Bidder, Price, At int64
		Channel, Extra             string
	}
	pair  struct{ A, B int64 }
	order struct {
		ID    int64
		At    time.Time
		Items []bid
		Tags  map[string]int32
		Next  *pair
	}
)

var (
	aBid    = bid{1, 2, 3, 4, "channel-7", strings.Repeat("x", 60)}
	anOrder = order{1, time.Unix(1e9, 0).UTC(), []bid{aBid, aBid}, map[string]int32{"a": 1}, &pair{1, 2}}
)

func BenchmarkValue(b *testing.B) {
	benchValue(b, "account", account{Balance: 1})
	benchValue(b, "bid", aBid)
	long := aBid
	long.Extra = strings.Repeat("x", 400)
	benchValue(b, "longBid", long)
	benchValue(b, "order", anOrder)
}

func benchValue[T any](b *testing.B, name string, v T) {
	c := must(codec.For[T]())
	data := must(c.Append(nil, &v))
	b.Run(name+"/append", func(b *testing.B) {
		for b.Loop() {
			data, _ = c.Append(data[:0], &v)
		}
	})
	b.Run(name+"/decode", func(b *testing.B) {
		b.ReportAllocs()
		var out T
		for b.Loop() {
			_, _ = c.Decode(data, &out)
		}
	})
	b.Run(name+"/footprint", func(b *testing.B) {
		for b.Loop() {
			c.Footprint(&v)
		}
	})
	if clone := must(codec.Cloner[T]()); clone != nil {
		b.Run(name+"/clone", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = clone(v)
			}
		})
	}
}

func BenchmarkKey(b *testing.B) {
	benchKey(b, "int64", int64(12345))
	benchKey(b, "string", "checkpoint")
	benchKey(b, "pair", pair{1, 2})
	benchKey(b, "array", [16]byte{1, 2, 3})
	benchKey(b, "mixed", struct {
		Tenant string
		ID     int32
	}{"tenant", 7})
}

func benchKey[K any](b *testing.B, name string, key K) {
	k := must(codec.KeyFor[K]())
	data := must(k.Append(nil, key))
	b.Run(name+"/append+hash", func(b *testing.B) {
		for b.Loop() {
			data, _ = k.Append(data[:0], key)
			codec.Hash(data)
		}
	})
	b.Run(name+"/decode", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			_, _, _ = k.Decode(data)
		}
	})
}

// BenchmarkCopy is the floor for the others: a bid's bytes, copied with and
// without an allocation.
func BenchmarkCopy(b *testing.B) {
	src := must(must(codec.For[bid]()).Append(nil, &aBid))
	var dst []byte
	b.Run("append", func(b *testing.B) {
		for b.Loop() {
			dst = append(dst[:0], src...)
		}
	})
	b.Run("allocate", func(b *testing.B) {
		for b.Loop() {
			dst = append([]byte(nil), src[32:]...)
		}
	})
}
