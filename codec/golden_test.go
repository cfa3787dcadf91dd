package codec_test

import (
	"encoding/json"
	"math"
	"math/big"
	"net/netip"
	"testing"
	"time"

	"github.com/weir-stream/weir/codec"
)

// Stored checkpoints depend on every byte in this file. Add cases; change none.

func TestHashIsFrozen(t *testing.T) {
	// XXH3 takes another path for each range of lengths.
	for _, tc := range []struct {
		len  int
		want uint64
	}{
		{0, 0x2d06800538d394c2},
		{1, 0xc44bdff4074eecdb},
		{3, 0x5f4299fc161c9cbb},
		{4, 0x60dab036a58211f2},
		{8, 0x3a1c2d7c85af88f8},
		{9, 0xe9612598145bb9dc},
		{16, 0x8355e3a6f61770db},
		{17, 0x9ef341a99de37328},
		{128, 0x85c6174c7ff4c46b},
		{129, 0xec7642b431ba3e5a},
		{240, 0x375a384d957fe865},
		{241, 0x02e8cd95421c6d02},
		{1024, 0xe5d78bafa45b2aa5},
		{5000, 0xb418500fc42320ee},
	} {
		key := make([]byte, tc.len)
		for i := range key {
			key[i] = byte(i % 251)
		}
		wantEqual(t, codec.Hash(key), tc.want)
	}
}

func frozenValue[T any](t *testing.T, v T, hex string) {
	t.Helper()
	wantBytes(t, encode(v), unhex(hex))
	wantBytes(t, encode(must(decode[T](unhex(hex)))), unhex(hex))
}

func TestValueFormatIsFrozen(t *testing.T) {
	type padded struct {
		A int8
		B uint32
		C bool
	}
	at := time.Unix(1, 2)
	frozenValue(t, true, "01")
	frozenValue(t, -2, "feffffffffffffff")
	frozenValue(t, uint16(0x102), "0201")
	frozenValue(t, 1.0, "000000000000f03f")
	frozenValue(t, complex64(1-2i), "0000803f 000000c0")
	frozenValue(t, "hi", "02 6869")
	frozenValue(t, []byte(nil), "00")
	frozenValue(t, []byte{}, "01")
	frozenValue(t, []byte{7}, "02 07")
	frozenValue(t, [2]int16{1, 2}, "0100 0200")
	frozenValue(t, []string{"a", "bc"}, "03 03 0161 026263")
	frozenValue(t, map[string]int8{"a": -1}, "01 02 0161 ff")
	frozenValue(t, (*int8)(nil), "00")
	frozenValue(t, new(int8(5)), "01 05")
	frozenValue(t, struct{}{}, "00")
	frozenValue(t, [0]int{}, "00")
	frozenValue(t, padded{1, 2, true}, "01 02000000 01")
	frozenValue(t, bid{1, 2, 3, 4, "a", "bc"}, "03 0100000000000000 0200000000000000 0300000000000000 0400000000000000 0161 026263")
	frozenValue(t, tree{"a", []tree{{"b", nil}}}, "02 0161 02 0162 00")
	frozenValue(t, at.UTC(), "0100000000000000 02000000 00")
	frozenValue(t, at.In(time.FixedZone("X", 3600)), "0100000000000000 02000000 02 100e0000 0158")
	frozenValue(t, at.In(must(time.LoadLocation("Asia/Tokyo"))), "0100000000000000 02000000 03 907e0000 0a417369612f546f6b796f")
	frozenValue(t, netip.MustParseAddr("10.0.0.1"), "04 0a000001")
	frozenValue(t, big.NewInt(-258), "01 03 030102")

	// The rest of these depends on the machine's zone, or is long.
	wantBytes(t, encode(at.Local())[:13], unhex("0100000000000000 02000000 01"))
	wantBytes(t, encode([]string{string(make([]byte, 300))})[:6], unhex("ac02 02 ac02 00"))
	wantBytes(t, encode(struct{ S string }{string(make([]byte, 300))})[:5], unhex("ac02 ac02 00"))
}

func frozenKey[K any](t *testing.T, key K, hex string) {
	t.Helper()
	wantBytes(t, encodeKey(key), unhex(hex))
	// A key in a struct takes the general path, and must not differ.
	wantBytes(t, encodeKey(struct {
		Key  K
		Last bool
	}{key, true}), unhex(hex+"01"))
	got, rest, err := must(codec.KeyFor[K]()).Decode(unhex(hex + "ee"))
	wantEqual(t, err, nil)
	wantBytes(t, rest, unhex("ee"))
	wantBytes(t, encodeKey(got), unhex(hex))
}

func TestKeyFormatIsFrozen(t *testing.T) {
	frozenKey(t, true, "01")
	frozenKey(t, 1, "8000000000000001")
	frozenKey(t, int64(-1), "7fffffffffffffff")
	frozenKey(t, int32(-2), "7ffffffe")
	frozenKey(t, int16(0x102), "8102")
	frozenKey(t, int8(-128), "00")
	frozenKey(t, uint64(1), "0000000000000001")
	frozenKey(t, uint32(1), "00000001")
	frozenKey(t, uint16(1), "0001")
	frozenKey(t, uint8(1), "01")
	frozenKey(t, 1.0, "bff0000000000000")
	frozenKey(t, float32(-1), "407fffff")
	frozenKey(t, math.NaN(), "0000000000000000")
	frozenKey(t, float32(math.NaN()), "00000000")
	frozenKey(t, complex64(1-1i), "bf800000 407fffff")
	frozenKey(t, "", "0001")
	frozenKey(t, "a", "61 0001")
	frozenKey(t, "a\x00b", "61 00ff 62 0001")
	frozenKey(t, []byte{0}, "00ff 0001")
	frozenKey(t, [3]byte{0, 1, 2}, "000102")
	frozenKey(t, [0]byte{}, "00")
	frozenKey(t, [2]int8{0, 1}, "80 81")
	frozenKey(t, []uint16{1, 2}, "01 0001 01 0002 00")
	frozenKey(t, struct{}{}, "00")
	frozenKey(t, pair{1, -1}, "8000000000000001 7fffffffffffffff")
	frozenKey(t, struct {
		A uint64
		B int64
	}{1, 2}, "0000000000000001 8000000000000002")
	frozenKey(t, time.Unix(1, 2), "8000000000000001 00000002")
	frozenKey(t, netip.MustParseAddr("10.0.0.1"), "0a 00ff 00ff 01 0001")
	frozenKey(t, big.NewInt(1), "01 0201 0001")
	frozenKey(t, (*big.Int)(nil), "00")
}

func TestShapeFormatIsFrozen(t *testing.T) {
	type record struct {
		ID   int `weir:"id"`
		At   time.Time
		Tags map[string][2]bool
		Kids []*record
		Addr netip.Addr
		Big  big.Int
	}
	const stored = `{"nodes":[{"kind":"struct","fields":[{"name":"id","node":1},{"name":"At","node":2},` +
		`{"name":"Tags","node":3},{"name":"Kids","node":7},{"name":"Addr","node":9},{"name":"Big","node":10}]},` +
		`{"kind":"int64"},{"kind":"time"},{"kind":"map","key":4,"elem":5},{"kind":"string"},` +
		`{"kind":"array","len":2,"elem":6},{"kind":"bool"},{"kind":"slice","elem":8},{"kind":"pointer"},` +
		`{"kind":"binary","name":"net/netip.Addr"},{"kind":"gob","name":"math/big.Int"}]}`
	wantEqual(t, string(must(json.Marshal(shapeOf[record]()))), stored)
	wantEqual(t, parseShape(stored).Equal(shapeOf[record]()), true)
}
