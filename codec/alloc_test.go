//go:build !race

// The race detector makes pools drop their items, and so changes these counts.

package codec_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/weir-stream/weir/codec"
)

func wantAllocs(t *testing.T, what string, want float64, f func()) {
	t.Helper()
	if got := testing.AllocsPerRun(100, f); got != want {
		t.Errorf("%s allocates %v times, want %v", what, got, want)
	}
}

// valueAllocs passes local variables, which must not move to the heap.
func valueAllocs[T any](t *testing.T, v T, decoding float64) {
	t.Helper()
	c, data := must(codec.For[T]()), encode(v)
	wantAllocs(t, "Append", 0, func() { local := v; must(c.Append(data[:0], &local)) })
	wantAllocs(t, "Footprint", 0, func() { local := v; c.Footprint(&local) })
	wantAllocs(t, "Decode", decoding, func() { var local T; must(c.Decode(data, &local)) })
}

func TestValueAllocations(t *testing.T) {
	valueAllocs(t, account{}, 0)
	valueAllocs(t, bid{}, 0)
	valueAllocs(t, aBid, 1)
	valueAllocs(t, "text", 1)
	valueAllocs(t, []pair{{}, {}}, 1)
	valueAllocs(t, []bid{aBid, aBid, aBid}, 2)
	valueAllocs(t, time.Now().In(must(time.LoadLocation("Asia/Tokyo"))), 0)
	valueAllocs(t, netip.MustParseAddr("10.0.0.1"), 1)
	valueAllocs(t, anOrder, 5)
}

func keyAllocs[K any](t *testing.T, key K, decoding float64) {
	t.Helper()
	k, data := must(codec.KeyFor[K]()), encodeKey(key)
	wantAllocs(t, "Append and Hash", 0, func() { codec.Hash(must(k.Append(data[:0], key))) })
	wantAllocs(t, "Decode", decoding, func() { _, _, _ = k.Decode(data) })
}

func TestKeyAllocations(t *testing.T) {
	keyAllocs(t, int64(1), 0)
	keyAllocs(t, int32(1), 0)
	keyAllocs(t, pair{1, 2}, 0)
	keyAllocs(t, [16]byte{1}, 0)
	keyAllocs(t, "text", 1)
	keyAllocs(t, aBid, 1)
}
