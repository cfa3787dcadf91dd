package codec_test

import (
	"encoding/json"
	"math"
	"net/netip"
	"testing"
	"time"

	"github.com/weir-stream/weir/codec"
)

// evolves reads old as a New, through a shape that was stored as JSON.
func evolves[Old, New any](t failer, old Old, want New) {
	t.Helper()
	read, err := must(codec.For[New]()).From(parseShape(string(must(json.Marshal(shapeOf[Old]())))))
	if err != nil {
		t.Fatalf("%v", err)
	}
	var got New
	wantBytes(t, must(read(append(encode(old), '>'), &got)), []byte(">"))
	wantEqual(t, got, want)
}

func TestStructsEvolve(t *testing.T) {
	type (
		v1 struct {
			ID   int32
			Name string
		}
		added struct {
			On   bool
			ID   int32
			Note string
			Name string
		}
		reordered struct {
			Name string
			ID   int64
		}
		renamed struct {
			Number int32 `weir:"ID"`
			Name   string
		}
		replaced struct {
			Count int32 `weir:",new"`
			Name  string
		}
		unlike struct {
			Tags []string
			Name string
		}
		restarted struct {
			On bool `weir:",new"`
		}
		newTree struct {
			Kids []newTree
			Size int
		}
	)
	old := v1{-7, "a"}
	evolves(t, old, old)
	evolves(t, old, added{ID: -7, Name: "a"})
	evolves(t, added{true, -7, "gone", "a"}, old)
	evolves(t, old, struct{ ID int32 }{-7})
	evolves(t, struct{ ID int32 }{-7}, v1{ID: -7})
	evolves(t, old, reordered{"a", -7})
	evolves(t, pair{1, 2}, struct{ B, A int64 }{2, 1})
	evolves(t, []pair{{1, 2}}, []struct{ B, A int64 }{{2, 1}})
	evolves(t, old, renamed{-7, "a"})
	evolves(t, old, replaced{Name: "a"})
	evolves(t, replaced{1, "a"}, replaced{1, "a"})
	evolves(t, old, unlike{Name: "a"})
	evolves(t, old, restarted{})
	evolves(t, struct{}{}, v1{})
	evolves(t, map[int8][]*[1]v1{1: {{old}, nil}}, map[int16][]*[1]reordered{1: {{{"a", -7}}, nil}})
	evolves(t, tree{"a", []tree{{"b", []tree{}}}}, newTree{Kids: []newTree{{Kids: []newTree{}}}})
}

func TestNumbersWiden(t *testing.T) {
	evolves(t, int8(math.MinInt8), int16(math.MinInt8))
	evolves(t, int32(math.MinInt32), math.MinInt32)
	evolves(t, uint8(math.MaxUint8), int16(math.MaxUint8))
	evolves(t, uint32(math.MaxUint32), uint64(math.MaxUint32))
	evolves(t, int16(math.MinInt16), float32(math.MinInt16))
	evolves(t, uint32(math.MaxUint32), float64(math.MaxUint32))
	evolves(t, float32(-1.5), -1.5)
	evolves(t, complex64(1-2i), 1-2i)
	evolves(t, 7, int64(7))
	evolves(t, []byte{1, 255}, []uint16{1, 255})
	evolves(t, [2]int8{1, -1}, [2]int64{1, -1})
}

func change[Old, New any]() error {
	_, err := must(codec.For[New]()).From(shapeOf[Old]())
	return err
}

// fieldChange changes a field well within a value.
func fieldChange[Old, New any]() error {
	return change[struct{ Rows []struct{ F Old } }, struct{ Rows []struct{ F New } }]()
}

func rename[Old, New any]() error {
	return change[struct {
		Kept bool
		Was  Old
	}, struct {
		Kept bool
		Now  New
	}]()
}

func TestRefusedChanges(t *testing.T) {
	type (
		Base  struct{ A int }
		Other struct{ B int }
		loop  []loop
	)
	const field, renamed = "field Rows[].F: stored as ", "field Now: it looks like the stored field Was"
	for _, tc := range []struct {
		name string
		err  error
		want string
	}{
		{"narrowed", fieldChange[int64, int32](), field + "int64, which cannot become int32"},
		{"sign dropped", fieldChange[int8, uint64](), field + "int8"},
		{"sign added", fieldChange[uint64, int64](), field + "uint64"},
		{"inexact float64", fieldChange[int64, float64](), field + "int64"},
		{"inexact float32", fieldChange[int32, float32](), field + "int32"},
		{"float to integer", fieldChange[float32, int64](), field + "float32"},
		{"bool to integer", fieldChange[bool, int64](), field + "bool"},
		{"string to bytes", fieldChange[string, []byte](), field + "string"},
		{"time to integer", fieldChange[time.Time, int64](), field + "time.Time"},
		{"pointer added", fieldChange[int, *int](), field + "int64"},
		{"array grown", fieldChange[[2]int8, [3]int8](), field + "[2]int8"},
		{"other marshaller", fieldChange[netip.Addr, netip.Prefix](), field + "net/netip.Addr"},
		{"map key narrowed", fieldChange[map[int16]bool, map[int8]bool](), "field Rows[].F[key]: stored as int16"},
		{"map key cut", fieldChange[map[pair]bool, map[struct{ A int64 }]bool](), "field Rows[].F[key].B: removing part"},
		{"whole type", change[int64, pair](), "read stored values as codec_test.pair: stored as int64"},
		{"unrelated struct", change[pair, tree](), "keeps no field of the stored struct{A int64; B int64}"},
		{"renamed", rename[string, string](), renamed + " (string) renamed (tag it `weir:\"Was\"`"},
		{"renamed and widened", rename[[]int32, []int64](), renamed},
		{"renamed and cut", rename[*pair, *Base](), renamed},
		{"renamed and recursive", rename[loop, loop](), renamed},
		{"embedded type renamed", change[struct{ Base }, struct{ Other }](), "field Other: it looks like the stored field Base"},
	} {
		t.Run(tc.name, func(t *testing.T) { wantError(t, tc.err, tc.want) })
	}
}
