package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/internal/stored"
)

const sampleEntry = `{"job":"j","jobId":"1","writer":"w","attempt":1,"retained":[1],"checkpoint":{"id":3,"time":"2027-01-04T00:00:00Z","steps":[
	{"name":"read","splits":{"object":{"size":1,"inline":"AA=="}}},
	{"name":"count","subtasks":[{"keyed":{"first":0,"groups":[[1,2,3]],"instances":[{"groups":[1,0,0,0],"files":[{"name":"1.sst","object":{"name":"1-0123456789ab-1","size":4}}]}]}}]},
	{"name":"out","ready":[[{"id":"s","object":{"size":0}}]]}]}}`

// envelope seals any bytes, so that they get past the checksum.
func envelope(version uint32, frame []byte) []byte {
	rest := append(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, version), uint32(len(frame))), frame...)
	return append(binary.LittleEndian.AppendUint32([]byte("WEIR"), stored.Checksum(0, rest)), rest...)
}

func TestEveryFlippedBitAndTruncationOfMetadataIsNoticed(t *testing.T) {
	good := envelope(1, stored.Compress(nil, []byte(sampleEntry)))
	if e, err := unseal[entry]("log/1", good); err != nil || e.Checkpoint.ID != 3 {
		t.Fatalf("read %+v: %v", e, err)
	}
	check := func(damaged []byte) {
		if _, err := unseal[entry]("log/1", damaged); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "log/1") {
			t.Fatalf("%x gives %v", damaged, err)
		}
	}
	for bit := range 8 * len(good) {
		damaged := slices.Clone(good)
		damaged[bit/8] ^= 1 << (bit % 8)
		check(damaged)
		check(good[:bit/8])
	}
}

func TestALaterFormatAsksForAnUpgrade(t *testing.T) {
	if _, err := unseal[entry]("log/1", envelope(2, nil)); !errors.Is(err, ErrIncompatible) || !strings.Contains(err.Error(), "upgrade") {
		t.Error(err)
	}
}

// FuzzMetadata reads any bytes as a log entry: as they are, as its frame, and as its text.
func FuzzMetadata(f *testing.F) {
	f.Add([]byte(sampleEntry))
	f.Add([]byte("null"))
	f.Add(stored.Compress(nil, []byte(sampleEntry)))
	f.Add(envelope(1, stored.Compress(nil, []byte(sampleEntry))))
	f.Fuzz(func(t *testing.T, data []byte) {
		store := buckettest.New(t)
		store.Write("data/1-0123456789ab-1", []byte("rows"))
		l, err := OpenLocation(t.Context(), store.URL(), 0)
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		for _, content := range [][]byte{data, envelope(1, data), envelope(1, stored.Compress(nil, data))} {
			store.Write(slotKey(2), content)
			tip, err := l.Tip(t.Context())
			if err != nil {
				if !errors.Is(err, ErrCorrupt) && !errors.Is(err, ErrIncompatible) {
					t.Fatal(err)
				}
				continue
			}
			// What is accepted is written again by a takeover.
			once, err := seal(tip.entry)
			if err != nil {
				continue // as for a time with a zone that JSON can read and not write
			}
			again, err := unseal[entry]("", once)
			if err != nil {
				t.Fatal(err)
			}
			if twice, err := seal(again); err != nil || !bytes.Equal(once, twice) {
				t.Fatalf("an entry changes each time that it is written: %v", err)
			}
			if tip.Checkpoint != nil && tip.Checkpoint.Size() < 0 {
				t.Fatal("a checkpoint of a negative size is accepted")
			}
		}
	})
}
