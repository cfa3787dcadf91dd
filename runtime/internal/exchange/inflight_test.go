package exchange

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/weir-stream/weir/codec"
)

type order struct {
	Item  string
	Parts []int16
}

func all(uint64) bool { return true }

func sample(t testing.TB) (*codec.Codec[order], *Batch[order]) {
	c, err := codec.For[order]()
	if err != nil {
		t.Fatal(err)
	}
	return c, &Batch[order]{
		Keys: []byte("abc"),
		Records: []Record[order]{
			{order{"done", nil}, 1, codec.Hash([]byte("a")), 1},
			{order{"bolt", []int16{1}}, -2, codec.Hash([]byte("bc")), 3},
			{order{}, Beginning, codec.Hash(nil), 3},
		},
		Next:   1,
		traces: []Traced{{Parent: "p", State: "s", Sent: 5, record: 1}},
	}
}

func TestRecordsInFlightHaveAFrozenFormat(t *testing.T) {
	c, b := sample(t)
	data, err := AppendInFlight(nil, c, b)
	bolt, _ := c.Append(nil, &b.Records[1].Value)
	empty, _ := c.Append(nil, &order{})
	if want := "\x03\x02bc\x01p\x01s\x0a" + string(bolt) + "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x00\x00" + string(empty); err != nil || string(data) != want {
		t.Fatalf("wrote %q, %v, want %q", data, err, want)
	}
	got, err := DecodeInFlight(data, c.Decode, func(hash uint64) bool { return hash == b.Records[1].Hash })
	want := &Batch[order]{Keys: []byte("bc"), Records: []Record[order]{{b.Records[1].Value, -2, b.Records[1].Hash, 2}}, traces: []Traced{{"p", "s", 5, 0}}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v, %v, want %+v", got, err, want)
	}
}

func FuzzInFlight(f *testing.F) {
	c, b := sample(f)
	data, _ := AppendInFlight(nil, c, b)
	for n := range data {
		f.Add(data[:n+1])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		b, err := DecodeInFlight(data, c.Decode, all)
		if err != nil {
			if !errors.Is(err, codec.ErrCorrupt) {
				t.Fatal(err)
			}
			return
		}
		// A checkpoint during the replay writes the records again.
		once, err := AppendInFlight(nil, c, b)
		if err != nil {
			t.Fatal(err)
		}
		again, err := DecodeInFlight(once, c.Decode, all)
		if err != nil || !reflect.DeepEqual(b.Records, again.Records) || !bytes.Equal(b.Keys, again.Keys) {
			t.Fatalf("%+v came back as %+v: %v", b, again, err)
		}
	})
}
