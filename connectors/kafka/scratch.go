package kafka

import (
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A scratch has franz-go parse each batch into the memory of the one before.
type scratch struct {
	client   *client
	records  []kgo.Record
	inflated []byte
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func (c *client) newScratch() *scratch {
	s := scratches.Get().(*scratch)
	s.client = c
	return s
}

func (s *scratch) GetRecords(n int) []kgo.Record {
	s.records = slices.Grow(s.records, max(n-len(s.records), 0))[:max(n, len(s.records))]
	return s.records[:n]
}

func (s *scratch) PutRecords([]kgo.Record) {}

// Decompress goes through the client's decompressor, which has the limit on size.
func (s *scratch) Decompress(data []byte, codec kgo.CompressionCodecType) (_ []byte, err error) {
	s.client.buffers.PutDecompressBytes(s.inflated)
	s.inflated, err = s.client.decompressor.Decompress(data, codec)
	return s.inflated, err
}

func (s *scratch) release() {
	s.client.buffers.PutDecompressBytes(s.inflated)
	clear(s.records)
	*s = scratch{records: s.records[:0]}
	scratches.Put(s)
}

// buffers are what a client's decompressor writes into.
type buffers struct{ pool sync.Pool }

var _ kgo.PoolDecompressBytes = (*buffers)(nil)

func (b *buffers) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	if buffer, ok := b.pool.Get().(*[]byte); ok {
		return *buffer
	}
	return nil
}

func (b *buffers) PutDecompressBytes(buffer []byte) {
	if cap(buffer) > 0 {
		b.pool.Put(&buffer)
	}
}
