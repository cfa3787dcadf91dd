package codec_test

import (
	"math/big"
	"net/netip"
	"testing"
	"time"

	"github.com/weir-stream/weir/codec"
)

func cloned[T any](v T) T { return must(must(codec.Cloner[T]())(v)) }

func TestCloneSharesNothingMutable(t *testing.T) {
	original := anEverything()
	c := cloned(original)
	wantEqual(t, c, original)
	c.Raw[0]++
	c.Words[0] = "changed"
	c.Pairs[0].A++
	c.Next.Price++
	c.ByName["f"][0]++
	c.ByName["added"] = nil
	*c.ByPair[pair{4, 5}] = "changed"
	c.Nested[0] = nil
	c.Big.Bits()[0]++
	wantEqual(t, original, anEverything())
}

func TestCloneReachesEveryField(t *testing.T) {
	type record struct {
		Cache   []int `weir:"-"`
		Cells   [2]*int
		Own     sealed
		Spare   []int
		private string
	}
	build := func() record {
		return record{[]int{1}, [2]*int{nil, new(2)}, sealed{[]byte{3}}, make([]int, 0, 1), "a"}
	}
	original := build()
	c := cloned(original)
	wantEqual(t, c, original)
	c.Cache[0]++
	*c.Cells[1]++
	c.Own.data[0]++
	c.Spare = append(c.Spare, 4)
	wantEqual(t, original, build())
	wantEqual(t, original.Spare[:1], []int{0})
}

func TestClonerIsNilWhenAssignmentCopies(t *testing.T) {
	type immutable struct {
		At    time.Time
		Zone  *time.Location
		Net   netip.Prefix
		Names [2]string
		bid
	}
	wantEqual(t, must(codec.Cloner[immutable]()) == nil, true)
}

func cloneRefusal[T any]() error {
	_, err := codec.Cloner[T]()
	return err
}

func TestRefusedClones(t *testing.T) {
	wantError(t, cloneRefusal[struct{ C chan int }](), "field C: chan int cannot be copied")
	wantError(t, cloneRefusal[struct{ V map[int]any }](), "field V[]: interface {} cannot be copied")
	wantError(t, cloneRefusal[[]struct{ ids []int }](), "field [].ids: it is unexported")
	wantError(t, cloneRefusal[struct{ n big.Int }](), "field n: it is unexported")
	wantError(t, cloneRefusal[map[*int]int](), "keys of map[*int]int hold pointers")
}

func TestCloneFailures(t *testing.T) {
	var ring chain
	ring.Next = &ring
	_, err := must(codec.Cloner[chain]())(ring)
	wantError(t, err, "copy codec_test.chain", "contains itself")
	_, err = must(codec.Cloner[sealed]())(sealed{[]byte("unwritable")})
	wantError(t, err, "sealed says no")
}
