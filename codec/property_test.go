package codec_test

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir-stream/weir/codec"
)

// arbitrary makes values in which the bytes that frame a key are common.
func arbitrary[T any]() *rapid.Generator[T] {
	framing := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 2, 0xFF}), 0, 4)
	return rapid.MakeCustom[T](rapid.MakeConfig{Types: map[reflect.Type]*rapid.Generator[any]{
		reflect.TypeFor[string](): rapid.OneOf(rapid.Map(framing, func(b []byte) string { return string(b) }), rapid.String()).AsAny(),
		reflect.TypeFor[[]byte](): rapid.OneOf(framing, rapid.SliceOf(rapid.Byte())).AsAny(),
		reflect.TypeFor[time.Time](): rapid.Custom(func(t *rapid.T) any {
			return time.Unix(rapid.Int64Range(-1<<40, 1<<40).Draw(t, "s"), rapid.Int64Range(0, 1e9-1).Draw(t, "ns")).UTC()
		}),
		reflect.TypeFor[netip.Addr](): rapid.Map(rapid.Make[[16]byte](), netip.AddrFrom16).AsAny(),
		reflect.TypeFor[*big.Int]():   rapid.Map(rapid.Int64Min(1), big.NewInt).AsAny(),
	}})
}

func TestValuesRoundTrip(t *testing.T) {
	valuesRoundTrip[everything](t)
	valuesRoundTrip[bid](t)
	valuesRoundTrip[string](t)
	valuesRoundTrip[map[int8]map[string][]*bool](t)
}

func valuesRoundTrip[T any](t *testing.T) {
	values, clone := arbitrary[T](), must(codec.Cloner[T]())
	t.Run(reflect.TypeFor[T]().String(), rapid.MakeCheck(func(t *rapid.T) {
		v := values.Draw(t, "v")
		roundTrip(t, v)
		if clone != nil {
			wantEqual(t, must(clone(v)), v)
		}
	}))
}

// Skipping a removed field must consume exactly what writing it produced.
func TestAnyFieldCanBeRemoved(t *testing.T) {
	type before struct {
		First string
		Gone  everything
		Last  string
	}
	type after struct{ Last, First string }
	values := arbitrary[before]()
	rapid.Check(t, func(t *rapid.T) {
		v := values.Draw(t, "v")
		evolves(t, v, after{v.Last, v.First})
	})
}

func TestKeysSortAndArePrefixFree(t *testing.T) {
	keysSort[int64](t)
	keysSort[int32](t)
	keysSort[int16](t)
	keysSort[int8](t)
	keysSort[uint64](t)
	keysSort[float64](t)
	keysSort[float32](t)
	keysSort[string](t)
	keysSort[[]byte](t)
	keysSort[[][]string](t)
	keysSort[time.Time](t)
	keysSort[pair](t)
	keysSort[everyKey](t)
}

func keysSort[K any](t *testing.T) {
	keys, k := arbitrary[K](), must(codec.KeyFor[K]())
	t.Run(reflect.TypeFor[K]().String(), rapid.MakeCheck(func(t *rapid.T) {
		a, b := keys.Draw(t, "a"), keys.Draw(t, "b")
		va, vb := reflect.ValueOf(&a).Elem(), reflect.ValueOf(&b).Elem()
		if _, isTime := any(a).(time.Time); va.Kind() == reflect.Struct && !isTime {
			for i := range rapid.IntRange(0, va.NumField()).Draw(t, "equal fields") {
				vb.Field(i).Set(va.Field(i))
			}
		}
		x, y := must(k.Append(nil, a)), must(k.Append(nil, b))
		order := compare(va, vb)
		wantEqual(t, bytes.Compare(x, y), order)
		wantEqual(t, bytes.HasPrefix(x, y) || bytes.HasPrefix(y, x), order == 0)

		got, rest, err := k.Decode(append(x, y...))
		wantEqual(t, err, nil)
		wantBytes(t, rest, y)
		wantEqual(t, compare(reflect.ValueOf(got), va), 0)
		_, _, err = k.Decode(x[:rapid.IntRange(0, len(x)-1).Draw(t, "cut")])
		wantCorrupt(t, err)
	}))
}

// compare is the order that keys promise.
func compare(a, b reflect.Value) int {
	if at, ok := reflect.TypeAssert[time.Time](a); ok {
		return at.Compare(b.Interface().(time.Time))
	}
	switch {
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	case a.Kind() == reflect.String:
		return cmp.Compare(a.String(), b.String())
	case a.Kind() == reflect.Bool:
		rank := map[bool]int{true: 1}
		return rank[a.Bool()] - rank[b.Bool()]
	case a.Kind() == reflect.Struct:
		order := 0
		for i := range a.NumField() {
			order = cmp.Or(order, compare(a.Field(i), b.Field(i)))
		}
		return order
	}
	for i := range min(a.Len(), b.Len()) {
		if order := compare(a.Index(i), b.Index(i)); order != 0 {
			return order
		}
	}
	return cmp.Compare(a.Len(), b.Len())
}

func TestSpecialFloatsSort(t *testing.T) {
	rising := []float64{math.NaN(), math.Inf(-1), -1, -math.SmallestNonzeroFloat32, 0, math.SmallestNonzeroFloat32, math.Inf(1)}
	for i, f := range rising[1:] {
		wantEqual(t, bytes.Compare(encodeKey(rising[i]), encodeKey(f)), -1)
		wantEqual(t, bytes.Compare(encodeKey(float32(rising[i])), encodeKey(float32(f))), -1)
	}
}
