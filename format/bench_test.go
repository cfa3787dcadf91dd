package format_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir-stream/weir/format"
)

type bid struct {
	Auction int64  `json:"auction"`
	Bidder  int64  `json:"bidder"`
	Price   int64  `json:"price"`
	Time    int64  `json:"time"`
	Channel string `json:"channel"`
	URL     string `json:"url"`
}

// partOfBid leaves keys unread, lacks an optional one and matches the rest by name.
type partOfBid struct {
	Auction, Price int64
	Channel        string
	Comment        *string
}

func bids() []bid {
	random := rand.New(rand.NewPCG(1, 0))
	letters := func(n int) string {
		text := make([]byte, n)
		for i := range text {
			text[i] = byte('a' + random.IntN(26))
		}
		return string(text)
	}
	all := make([]bid, 20_000)
	for i := range all {
		all[i] = bid{random.Int64N(600_000), random.Int64N(200_000), random.Int64N(1e8) >> random.IntN(24), 1.7e12 + int64(i), letters(12), letters(48)}
	}
	return all
}

// readAll returns the number of records in file.
func readAll[T any](tb testing.TB, f format.Format[T], file format.File) (n int) {
	r, err := f.Open(file)
	if err != nil {
		tb.Fatal(err)
	}
	defer r.Close()
	for ; ; n++ {
		if _, err := r.Next(); errors.Is(err, io.EOF) {
			return n
		} else if err != nil {
			tb.Fatal(err)
		}
	}
}

func benchmarkRead[T any](f format.Format[T], file format.File) func(*testing.B) {
	return func(b *testing.B) {
		records := 0
		for b.Loop() {
			records += readAll(b, f, file)
		}
		b.ReportMetric(float64(b.Elapsed())/float64(records), "ns/record")
	}
}

func BenchmarkRead(b *testing.B) {
	jsonl := write(b, format.JSON[bid](), bids()...)
	b.Run("lines", benchmarkRead(format.Lines(), fileOf("f", jsonl)))
	b.Run("json", benchmarkRead(format.JSON[bid](), fileOf("f", jsonl)))
	b.Run("json-part", benchmarkRead(format.JSON[partOfBid](), fileOf("f", jsonl)))
	quoted := strings.NewReplacer(`"time":`, `"time":"`, `,"channel"`, `","channel"`).Replace(jsonl)
	b.Run("json-quoted-number", benchmarkRead(format.JSON[bid](), fileOf("f", quoted)))
	for _, c := range compressions {
		b.Run("json"+string(c), benchmarkRead(format.JSON[bid](), fileOf("f"+string(c), compress(b, c, jsonl))))
	}
	csv := format.CSV[bid](format.ForPrograms())
	b.Run("csv", benchmarkRead(csv, fileOf("f", write(b, csv, bids()...))))
}

func BenchmarkWrite(b *testing.B) {
	run := func(name string, f format.Format[bid]) {
		b.Run(name, func(b *testing.B) {
			records := bids()
			var dst []byte
			var err error
			for i := 0; b.Loop(); i++ {
				if dst, err = f.AppendRecord(dst[:0], records[i%len(records)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("json", format.JSON[bid]())
	run("csv", format.CSV[bid](format.ForPrograms()))
}
