package codec_test

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"flag"
	"math/big"
	"net/netip"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weir-stream/weir/codec"
)

// TestMain seeds the properties. RAPID_SEED or -rapid.seed picks another seed.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", cmp.Or(os.Getenv("RAPID_SEED"), "1")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

type (
	tree struct {
		Name string
		Kids []tree
	}
	chain struct{ Next *chain }
	// everything has a field of each kind that a value may hold.
	everything struct {
		Flag   bool
		Small  int8
		Count  uint32
		Ratio  float64
		Text   string
		Raw    []byte
		At     time.Time
		Flags  [3]bool
		Names  [2]string
		Words  []string
		Pairs  []pair
		Next   *bid
		ByName map[string][]int16
		ByPair map[pair]*string
		Nested [][]struct{}
		Addr   netip.Addr
		Big    *big.Int
	}
	// everyKey has a field of each kind that a key may hold.
	everyKey struct {
		Flag  bool
		Text  string
		Small int8
		Raw   []byte
		Ratio float32
		Words []string
		ID    [2]byte
		Count uint16
		Pairs []pair
		At    time.Time
		Wide  float64
		Grid  [2]int32
	}
)

func anEverything() everything {
	text := "text"
	return everything{
		true, -1, 2, 0.5, "a", []byte{1}, time.Unix(1, 2).UTC(), [3]bool{true}, [2]string{"b", "c"},
		[]string{"d", ""}, []pair{{1, 2}}, &bid{Channel: "e"}, map[string][]int16{"f": {3}},
		map[pair]*string{{4, 5}: &text}, [][]struct{}{{{}}, nil}, netip.MustParseAddr("10.0.0.1"), big.NewInt(-6),
	}
}

// A sealed keeps the bytes it is given, and fails on request.
type sealed struct{ data []byte }

var errSealed = errors.New("sealed says no")

func (s sealed) MarshalBinary() ([]byte, error) {
	if string(s.data) == "unwritable" {
		return nil, errSealed
	}
	return s.data, nil
}

func (s *sealed) UnmarshalBinary(b []byte) error {
	switch s.data = b; string(b) {
	case "unreadable":
		return errSealed
	case "panic":
		panic("out of range")
	}
	return nil
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func unhex(s string) []byte { return must(hex.DecodeString(strings.ReplaceAll(s, " ", ""))) }

func encode[T any](v T) []byte { return must(must(codec.For[T]()).Append(nil, &v)) }

func encodeKey[K any](key K) []byte { return must(must(codec.KeyFor[K]()).Append(nil, key)) }

func decode[T any](data []byte) (v T, err error) {
	_, err = must(codec.For[T]()).Decode(data, &v)
	return v, err
}

func shapeOf[T any]() codec.Shape { return must(codec.For[T]()).Shape() }

// A failer is a test or a property.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func wantEqual[T any](t failer, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %#v\nwant %#v", got, want)
	}
}

func wantBytes(t failer, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Fatalf("got  % x\nwant % x", got, want)
	}
}

func wantError(t failer, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("error = %v, want one with %q", err, part)
		}
	}
}

func wantCorrupt(t failer, err error) {
	t.Helper()
	if !errors.Is(err, codec.ErrCorrupt) {
		t.Fatalf("error = %v, want ErrCorrupt", err)
	}
}

// roundTrip also checks that v leaves its neighbours alone, shares no memory
// with its bytes, and cannot be read from a part of them.
func roundTrip[T any](t failer, v T) {
	t.Helper()
	c := must(codec.For[T]())
	data := append(must(c.Append([]byte("<"), &v)), '>')
	wantBytes(t, data[:1], []byte("<"))
	var got T
	for end := 1; end < len(data)-1; end += 1 + len(data)/64 {
		_, err := c.Decode(data[1:end], &got)
		wantCorrupt(t, err)
		wantEqual(t, got, *new(T))
	}
	wantBytes(t, must(c.Decode(data[1:], &got)), []byte(">"))
	clear(data)
	wantEqual(t, got, v)
}
