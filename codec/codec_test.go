package codec_test

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/weir-stream/weir/codec"
)

func supports[T any](t *testing.T, name string, values ...T) {
	t.Run(name, func(t *testing.T) {
		for _, v := range values {
			roundTrip(t, v)
		}
	})
}

func TestSupportedTypes(t *testing.T) {
	type (
		padded struct {
			A int8
			B int64
			C bool
			_ int16
		}
		flagged struct {
			On   bool
			Text string
		}
		embedsPrivate struct {
			pair
			*bid
		}
		embedsTime struct {
			time.Time
			N int
		}
		stamp time.Time
		loop  []loop
	)
	long, at := strings.Repeat("long", 5000), time.Unix(1e9, 999_999_999).UTC()
	supports(t, "bool", false, true)
	supports(t, "int", math.MinInt, 0, math.MaxInt)
	supports[int8](t, "int8", math.MinInt8, math.MaxInt8)
	supports[int16](t, "int16", math.MinInt16, math.MaxInt16)
	supports[int32](t, "int32", math.MinInt32, math.MaxInt32)
	supports[int64](t, "int64", math.MinInt64, math.MaxInt64)
	supports[uint](t, "uint", math.MaxUint)
	supports[uint8](t, "uint8", math.MaxUint8)
	supports[uint16](t, "uint16", math.MaxUint16)
	supports[uint32](t, "uint32", math.MaxUint32)
	supports[uint64](t, "uint64", math.MaxUint64)
	supports[uintptr](t, "uintptr", 7)
	supports[float32](t, "float32", -1.5, math.MaxFloat32)
	supports(t, "float64", math.Inf(-1), math.SmallestNonzeroFloat64)
	supports[complex64](t, "complex64", 1+2i)
	supports(t, "complex128", 1+2i)
	supports(t, "named number", time.Hour)
	supports(t, "string", "", "\x00\xff", long[:127], long[:128], long)
	supports(t, "bytes", nil, []byte{}, []byte(long))
	supports(t, "time", time.Time{}, at, at.Local())
	supports(t, "named time", stamp(at))
	supports(t, "array", [3]int16{1, -2, 3})
	supports(t, "empty array", [0]string{})
	supports(t, "slice", nil, []string{}, []string{"", long, "a"})
	supports(t, "slice of padded structs", []padded{{A: 1, B: 2, C: true}, {}})
	supports(t, "slice of empty structs", make([]struct{}, 300))
	supports(t, "map", nil, map[string]int{}, map[string]int{"": 1, long: 2})
	supports(t, "set", map[netip.Addr]struct{}{netip.MustParseAddr("fe80::1%eth0"): {}})
	supports(t, "pointer", nil, new(*int), new(new(7)))
	supports(t, "empty struct", struct{}{})
	supports(t, "flat struct", account{-1, [96]byte{95: 1}})
	supports(t, "numbers and strings", bid{}, aBid, bid{Channel: long, Extra: long})
	supports(t, "bool and string", flagged{true, "a"})
	supports(t, "embedded private types", embedsPrivate{pair{1, 2}, &aBid})
	supports(t, "embedded marshaller keeps its neighbours", embedsTime{at, 7})
	supports(t, "recursive struct", tree{"a", []tree{{"b", nil}, {"c", []tree{{"d", nil}}}}})
	supports(t, "recursive slice", loop{{}, nil, {{}}})
	supports(t, "netip.Addr", netip.Addr{}, netip.MustParseAddr("::1"))
	supports(t, "netip.Prefix", netip.MustParsePrefix("10.0.0.0/8"))
	supports(t, "big.Int", *new(big.Int).Lsh(big.NewInt(-3), 200))
	supports(t, "url.URL", must(url.Parse("https://u@example.com/a?b")))
	supports(t, "unmarshaller that keeps its input", sealed{[]byte("kept")})
	supports(t, "everything", everything{}, anEverything())
}

func refusal[T any]() error {
	_, err := codec.For[T]()
	return err
}

func TestRefusedTypes(t *testing.T) {
	type (
		private struct{ A, secret int }
		deep    struct{ Items []map[string]*private }
		clash   struct {
			A int
			B int `weir:"A"`
		}
		typo struct {
			A int `weir:",neww"`
		}
		partial struct {
			A int
			B int `weir:"-"`
		}
		embeds struct {
			time.Time
			secret int
		}
	)
	_, _ = private{secret: 1}, embeds{secret: 1}
	for _, tc := range []struct {
		name string
		err  error
		want string
	}{
		{"channel", refusal[chan int](), "chan int cannot be stored"},
		{"function", refusal[struct{ F func() }](), "field F: func() cannot be stored"},
		{"interface", refusal[struct{ V []any }](), "field V[]: interface {} cannot be stored"},
		{"error", refusal[struct{ Err error }](), "field Err: error cannot be stored"},
		{"unsafe pointer", refusal[unsafe.Pointer](), "unsafe.Pointer cannot be stored"},
		{"unexported field", refusal[deep](), "field Items[][].secret: it is unexported"},
		{"mutex", refusal[struct{ Mu sync.Mutex }](), "field Mu.mu: it is unexported"},
		{"promoted marshaller", refusal[embeds](), "name the embedded field"},
		{"one name twice", refusal[clash](), `field B: it is stored as "A", and so is field A`},
		{"unknown option", refusal[typo](), `field A: unknown tag option "neww"`},
		{"pointer as map key", refusal[map[*int]int](), "field [key]: *int is a pointer"},
		{"time as map key", refusal[struct{ M map[time.Time]int }](), "field M[key]: time.Time holds a pointer"},
		{"time within map key", refusal[map[struct{ At time.Time }]int](), "field [key].At: time.Time holds a pointer"},
		{"marshalled pointer as map key", refusal[map[url.URL]int](), "url.URL holds a pointer"},
		{"part of a map key", refusal[map[partial]int](), "field [key].B: leaving out part"},
		{"huge array", refusal[*[1<<30 + 1]byte](), "over 1 GiB"},
	} {
		t.Run(tc.name, func(t *testing.T) { wantError(t, tc.err, tc.want) })
	}
}

func TestDecodeReplacesTheWholeValue(t *testing.T) {
	type cached struct {
		Text  string
		Cache chan int `weir:"-"`
	}
	got := cached{"old", make(chan int)}
	must(must(codec.For[cached]()).Decode(encode(cached{Cache: got.Cache}), &got))
	wantEqual(t, got, cached{})

	used := anEverything()
	before := used
	must(must(codec.For[everything]()).Decode(encode(everything{Raw: []byte{9}, ByName: map[string][]int16{"z": nil}}), &used))
	wantEqual(t, len(used.ByName), 1)
	wantEqual(t, before, anEverything())
}

func TestTimesKeepTheirZone(t *testing.T) {
	const layout = time.RFC3339Nano + " MST"
	for _, loc := range []*time.Location{
		time.UTC, time.Local, time.FixedZone("", 19800), time.FixedZone("CET", 3600),
		must(time.LoadLocation("America/New_York")), must(time.LoadLocation("CET")), must(time.LoadLocation("Etc/GMT+5")),
	} {
		winter := time.Date(2024, 1, 2, 3, 4, 5, 6, loc)
		got := must(decode[time.Time](encode(winter)))
		wantEqual(t, got.Location().String(), loc.String())
		wantEqual(t, got.Format(layout), winter.Format(layout))
		wantEqual(t, got.AddDate(0, 6, 0).Format(layout), winter.AddDate(0, 6, 0).Format(layout))
	}
}

func TestUnknownZoneKeepsTheWallClock(t *testing.T) {
	at := time.Date(2024, 1, 2, 3, 4, 5, 0, must(time.LoadLocation("America/New_York")))
	got := must(decode[time.Time](bytes.Replace(encode(at), []byte("York"), []byte("Yolk"), 1)))
	wantEqual(t, got.Format(time.RFC3339), "2024-01-02T03:04:05-05:00")
}

func chainOf(n int) (c chain) {
	for range n {
		c = chain{new(c)}
	}
	return c
}

func TestCyclesAndDepth(t *testing.T) {
	type graph map[string]graph
	ring, kids, g := chain{}, make([]tree, 1), graph{}
	ring.Next, kids[0].Kids, g["self"] = &chain{&ring}, kids, g
	unwritable(t, ring, "contains itself")
	unwritable(t, kids, "contains itself")
	unwritable(t, g, "contains itself")
	unwritable(t, chainOf(10_001), "more than 10000 levels")
	roundTrip(t, chainOf(10_000))
	shared := &pair{1, 2}
	roundTrip(t, []*pair{shared, shared})
}

func unwritable[T any](t *testing.T, v T, want string) {
	t.Helper()
	out, err := must(codec.For[T]()).Append([]byte("kept"), &v)
	wantError(t, err, want)
	wantBytes(t, out, []byte("kept"))
}

func TestMarshallerFailures(t *testing.T) {
	unwritable(t, map[int][]sealed{1: {{[]byte("unwritable")}}}, "marshal codec_test.sealed: sealed says no")
	_, err := decode[sealed](encode(sealed{[]byte("unreadable")}))
	wantCorrupt(t, err)
	wantEqual(t, errors.Is(err, errSealed), true)
	_, err = decode[sealed](encode(sealed{[]byte("panic")}))
	wantError(t, err, "unmarshal codec_test.sealed: panic: out of range")
}

// Append and Decode hide their argument from escape analysis, so it may sit on
// a stack that moves while they recurse.
func TestConcurrentUseOnGrowingStacks(t *testing.T) {
	type record struct {
		Before string
		Deep   chain
		After  everything
	}
	c, deep := must(codec.For[record]()), chainOf(2000)
	got := make([]record, 8)
	var wg sync.WaitGroup
	for i := range got {
		wg.Go(func() {
			var out record
			data := must(c.Append(nil, &record{"a", deep, anEverything()}))
			must(c.Decode(data, &out))
			got[i] = out
		})
	}
	wg.Wait()
	for _, r := range got {
		wantEqual(t, r, record{"a", deep, anEverything()})
	}
}
