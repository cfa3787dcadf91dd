package codec_test

import (
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/weir-stream/weir/codec"
)

func alike[K any](t *testing.T, a, b K) {
	t.Helper()
	wantBytes(t, encodeKey(a), encodeKey(b))
}

func TestEqualKeysEncodeAlike(t *testing.T) {
	type tagged struct {
		A, B int64
		Note string `weir:"-"`
	}
	now, minusZero := time.Now(), math.Copysign(0, -1)
	alike(t, 0, minusZero)
	alike(t, 0, float32(minusZero))
	alike(t, 0, complex(minusZero, minusZero))
	alike(t, math.NaN(), math.Float64frombits(math.MaxUint64))
	alike(t, now, now.In(time.FixedZone("X", 3600)))
	alike(t, nil, []byte{})
	alike(t, nil, []string{})
	alike(t, new(big.Int), new(big.Int).Sub(big.NewInt(5), big.NewInt(5)))
	alike(t, tagged{1, 2, "a"}, tagged{1, 2, "b"})
}

func keyRefusal[K any]() error {
	_, err := codec.KeyFor[K]()
	return err
}

func TestRefusedKeys(t *testing.T) {
	wantError(t, keyRefusal[*int](), "use *int as a key", "is a pointer")
	wantError(t, keyRefusal[struct{ At *time.Time }](), "field At", "is a pointer")
	wantError(t, keyRefusal[struct{ Tags []map[int]int }](), "field Tags[]", "is a map")
	wantError(t, keyRefusal[any](), "cannot be stored")
	wantError(t, keyRefusal[struct{ id int }](), "field id", "unexported")
}

func TestUnwritableKeys(t *testing.T) {
	kids := make([]tree, 1)
	kids[0].Kids = kids
	out, err := must(codec.KeyFor[[]tree]()).Append([]byte("kept"), kids)
	wantError(t, err, "contains itself")
	wantBytes(t, out, []byte("kept"))
	_, err = must(codec.KeyFor[sealed]()).Append(nil, sealed{[]byte("unwritable")})
	wantError(t, err, "encode key codec_test.sealed", "sealed says no")
}

func TestDecodedKeysShareNoMemory(t *testing.T) {
	type key struct {
		Text string
		Raw  []byte
		Own  sealed
	}
	k := must(codec.KeyFor[key]())
	of := func(s string) key { return key{s, []byte(s), sealed{[]byte(s)}} }
	data := encodeKey(of("first"))
	got, _, _ := k.Decode(data)
	clear(data)
	_, _, _ = k.Decode(encodeKey(of("later")))
	wantEqual(t, got, of("first"))
}
