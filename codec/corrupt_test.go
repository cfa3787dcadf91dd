package codec_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"runtime"
	"testing"
	"time"

	"github.com/weir-stream/weir/codec"
)

func corrupt[T any](t *testing.T, data []byte, want string) {
	t.Helper()
	var got T
	var err error
	withinMemory(t, len(data), func() { got, err = decode[T](data) })
	wantCorrupt(t, err)
	wantError(t, err, want)
	wantEqual(t, got, *new(T))
}

// withinMemory checks that f allocates in proportion to its input.
func withinMemory(t *testing.T, input int, f func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	if got := after.TotalAlloc - before.TotalAlloc; got > uint64(4<<20+1000*input) {
		t.Fatalf("%d bytes of input allocated %d bytes", input, got)
	}
}

func TestCorruptValues(t *testing.T) {
	type (
		flagged struct {
			On   bool
			Text string
		}
		loop []loop
	)
	huge := unhex("ffffffffffffff7f")
	corrupt[bool](t, unhex("02"), "bad bool")
	corrupt[[]bool](t, unhex("03 01 02"), "bad bool")
	corrupt[flagged](t, unhex("01 02 0161"), "bad bool")
	corrupt[flagged](t, unhex("02 01 0161"), "shorter than their total")
	corrupt[flagged](t, unhex("01 01 026162"), "longer than their total")
	corrupt[flagged](t, huge, "bad length")
	corrupt[string](t, huge, "bad length")
	corrupt[[]byte](t, huge, "bad length")
	corrupt[[]int](t, huge, "bad length")
	corrupt[map[int]int](t, huge, "bad length")
	corrupt[*[1 << 29]byte](t, unhex("01"), "bad length")
	corrupt[*int8](t, unhex("02 00"), "bad flag")
	corrupt[struct{}](t, unhex("01"), "bad flag")
	corrupt[map[int8]bool](t, unhex("03 0100 0100"), "two map keys are equal")
	corrupt[time.Time](t, unhex("0000000000000000 00ca9a3b 00"), "bad time")
	corrupt[time.Time](t, unhex("0000000000000000 00000000 04"), "bad time")
	corrupt[chain](t, append(bytes.Repeat([]byte{1}, 10_001), 0), "nesting too deep")
	// Each of many nested slices claims half of the input.
	corrupt[loop](t, append(bytes.Repeat(binary.AppendUvarint(nil, 20_000), 5000), make([]byte, 25_000)...), "bad length")
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(anEverything()))
	f.Add(encode(everything{At: time.Unix(0, 0).In(time.FixedZone("X", 60))}))
	f.Add(encode(aBid))
	f.Add(encode(tree{"a", []tree{{}, {"b", []tree{}}}}))
	checks := []func(*testing.T, []byte){decodes[everything](), decodes[bid](), decodes[tree](), decodes[string]()}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, check := range checks {
			check(t, data)
		}
	})
}

// decodes checks that whatever Decode accepts can be printed and stored again.
func decodes[T any]() func(*testing.T, []byte) {
	c := must(codec.For[T]())
	return func(t *testing.T, data []byte) {
		var v T
		var rest []byte
		var err error
		withinMemory(t, len(data), func() { rest, err = c.Decode(data, &v) })
		if err != nil {
			wantCorrupt(t, err)
			return
		}
		_, printedRest, err := c.Shape().AppendJSON(nil, data)
		wantEqual(t, err, nil)
		wantBytes(t, printedRest, rest)
		wantBytes(t, must(c.Decode(must(c.Append(nil, &v)), &v)), nil)
	}
}

func FuzzKeyDecode(f *testing.F) {
	f.Add(encodeKey(everyKey{}))
	f.Add(encodeKey(everyKey{Text: "a\x00", Raw: []byte{0}, Words: []string{"b"}, Pairs: []pair{{1, 2}}}))
	k := must(codec.KeyFor[everyKey]())
	f.Fuzz(func(t *testing.T, data []byte) {
		var key everyKey
		var rest []byte
		var err error
		withinMemory(t, len(data), func() { key, rest, err = k.Decode(data) })
		if err != nil {
			wantCorrupt(t, err)
			return
		}
		wantEqual(t, len(must(k.Append(nil, key))), len(data)-len(rest))
	})
}

// FuzzShape corrupts a stored shape as well as the bytes that it describes.
func FuzzShape(f *testing.F) {
	f.Add(must(json.Marshal(shapeOf[everything]())), encode(anEverything()))
	f.Add(must(json.Marshal(shapeOf[everyKey]())), encodeKey(everyKey{}))
	f.Add(must(json.Marshal(shapeOf[tree]())), encode(tree{"a", []tree{{}}}))
	f.Add([]byte(`{"nodes":[{"kind":"map"}]}`), unhex("02 02 00 00 00"))
	c := must(codec.For[everything]())
	f.Fuzz(func(t *testing.T, text, data []byte) {
		var s codec.Shape
		if json.Unmarshal(text, &s) != nil {
			return
		}
		_ = s.String()
		for _, appendJSON := range []func(dst, src []byte) ([]byte, []byte, error){s.AppendJSON, s.AppendKeyJSON} {
			if out, _, err := appendJSON(nil, data); err == nil && !json.Valid(out) {
				t.Fatalf("printed bad JSON: %s", out)
			}
		}
		if read, err := c.From(s); err == nil {
			withinMemory(t, len(data), func() { _, _ = read(data, new(everything)) })
		}
	})
}
