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

func parseShape(text string) (s codec.Shape) {
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		panic(err)
	}
	return s
}

func TestShapeEqual(t *testing.T) {
	type unrolled struct{ Next *struct{ Next *unrolled } }
	wantEqual(t, shapeOf[chain]().Equal(shapeOf[unrolled]()), true)
	wantEqual(t, shapeOf[pair]().Equal(shapeOf[struct{ A, B int }]()), true)
	wantEqual(t, shapeOf[pair]().Equal(shapeOf[struct{ B, A int64 }]()), false)
	wantEqual(t, shapeOf[pair]().Equal(shapeOf[struct{ A, B uint64 }]()), false)
	wantEqual(t, shapeOf[[1]bool]().Equal(shapeOf[[2]bool]()), false)
	wantEqual(t, must(codec.KeyFor[pair]()).Shape().Equal(shapeOf[pair]()), true)
}

func TestShapeString(t *testing.T) {
	wantEqual(t, shapeOf[tree]().String(), "struct{Name string; Kids []…}")
	wantEqual(t, shapeOf[map[netip.Addr]*[2]time.Time]().String(), "map[net/netip.Addr (binary)]*[2]time.Time")
}

var invalidShapes = map[string]string{
	`{}`:                                    "0 types",
	`{"nodes":[{"kind":"int128"}]}`:         `unknown kind "int128"`,
	`{"nodes":[{"kind":"slice","elem":1}]}`: "node 1 does not exist",
	`{"nodes":[{"kind":"array","len":1}]}`:  "nest more than",
	`{"nodes":[{"kind":"array","len":-1,"elem":1},{"kind":"bool"}]}`:                                       "negative length",
	`{"nodes":[{"kind":"array","len":4611686018427387904,"elem":1},{"kind":"int64"}]}`:                     "over 1 GiB",
	`{"nodes":[{"kind":"struct","fields":[{"name":"A","node":1},{"name":"A","node":1}]},{"kind":"bool"}]}`: "two fields",
}

func TestInvalidShapes(t *testing.T) {
	for text, want := range invalidShapes {
		s := parseShape(text)
		_, err := must(codec.For[pair]()).From(s)
		wantError(t, err, "invalid shape", want)
		_, _, err = s.AppendJSON(nil, []byte{0})
		wantError(t, err, want)
		_, _, err = s.AppendKeyJSON(nil, []byte{0})
		wantError(t, err, want)
		wantEqual(t, s.Equal(s), false)
	}
}

func prints[T any](t *testing.T, v T, want string) {
	t.Helper()
	out, rest, err := shapeOf[T]().AppendJSON([]byte("<"), append(encode(v), '>'))
	wantEqual(t, err, nil)
	wantEqual(t, string(out)+string(rest), "<"+want+">")
}

func TestAppendJSON(t *testing.T) {
	prints(t, anOrder, string(must(json.Marshal(anOrder))))
	prints(t, anEverything(), `{"Flag":true,"Small":-1,"Count":2,"Ratio":0.5,"Text":"a","Raw":"AQ==",`+
		`"At":"1970-01-01T00:00:01.000000002Z","Flags":[true,false,false],"Names":["b","c"],"Words":["d",""],`+
		`"Pairs":[{"A":1,"B":2}],"Next":{"Auction":0,"Bidder":0,"Price":0,"At":0,"Channel":"e","Extra":""},`+
		`"ByName":{"f":[3]},"ByPair":{"{\"A\":4,\"B\":5}":"text"},"Nested":[[{}],null],"Addr":"10.0.0.1","Big":-6}`)
	prints(t, []float32{0.1, float32(math.NaN()), float32(math.Inf(-1))}, `[0.1,"NaN","-Inf"]`)
	prints(t, 1-2i, `[1,-2]`)
	prints(t, time.Unix(0, 0).In(time.FixedZone("", 3600)), `"1970-01-01T01:00:00+01:00"`)
	prints(t, sealed{[]byte{0xAB}}, `"ab"`)
}

func TestAppendKeyJSON(t *testing.T) {
	type key struct {
		Text string
		IDs  []int16
		Big  *big.Int
	}
	data := append(encodeKey(key{"a\x00", []int16{-1}, big.NewInt(7)}), '>')
	out, rest, err := must(codec.KeyFor[key]()).Shape().AppendKeyJSON([]byte("<"), data)
	wantEqual(t, err, nil)
	wantEqual(t, string(out)+string(rest), `<{"Text":"a\u0000","IDs":[-1],"Big":7}>`)
}
