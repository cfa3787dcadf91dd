package codec_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/codec"
)

func footprint[T any](v T) int { return must(codec.For[T]()).Footprint(&v) }

func TestFlat(t *testing.T) {
	wantEqual(t, must(codec.For[account]()).Flat(), true)
	wantEqual(t, must(codec.For[[2]time.Time]()).Flat(), true)
	wantEqual(t, must(codec.For[bid]()).Flat(), false)
	wantEqual(t, must(codec.For[[1]*int]()).Flat(), false)
}

func TestFootprint(t *testing.T) {
	kilo := strings.Repeat("x", 1000)
	wantEqual(t, footprint(account{}), 0)
	wantEqual(t, footprint(bid{Channel: "abc", Extra: kilo}), 1003)
	wantEqual(t, footprint([2]string{kilo, kilo}), 2000)
	wantEqual(t, footprint(make([]int64, 100)), 800)
	wantEqual(t, footprint(slices.Repeat([]string{kilo}, 100)), 100*(16+1000))
	wantEqual(t, footprint(&kilo), 16+1000)
	wantEqual(t, footprint(sealed{[]byte(kilo)}), 1000)
	if got := footprint(map[int]string{1: kilo, 2: kilo}); got < 2000 || got > 2200 {
		t.Errorf("footprint of a map = %d, want a little over 2000", got)
	}
}

func TestFootprintEndsOnCycles(t *testing.T) {
	kids := make([]tree, 100)
	for i := range kids {
		kids[i].Kids = kids
	}
	if got := footprint(kids); got <= 0 {
		t.Errorf("footprint = %d, want it positive", got)
	}
}

// A field that is left out may be shared, and reading a map while another
// goroutine writes it ends the process.
func TestFootprintStaysOutOfOmittedFields(t *testing.T) {
	type record struct {
		Raw    []byte          `weir:"-"`
		Shared map[int]string  `weir:"-"`
		Client struct{ *tree } `weir:"-"`
	}
	r := record{Raw: make([]byte, 10), Shared: map[int]string{1: "a"}}
	r.Client.tree = &tree{Name: "b"}
	wantEqual(t, footprint(r), 10)
}
