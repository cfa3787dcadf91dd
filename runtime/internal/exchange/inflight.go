package exchange

import (
	"encoding/binary"

	"github.com/weir-stream/weir/codec"
)

// In a checkpoint, each record in flight is its time as a signed varint, the
// length of its key as a varint, the key, and the value. The format is frozen.

// AppendInFlight adds the unprocessed records of b to dst.
func AppendInFlight[T any](dst []byte, c *codec.Codec[T], b *Batch[T]) (_ []byte, err error) {
	for i := b.Next; i < len(b.Records) && err == nil; i++ {
		key := b.Key(i)
		dst = append(binary.AppendUvarint(binary.AppendVarint(dst, b.Records[i].Time), uint64(len(key))), key...)
		dst, err = c.Append(dst, &b.Records[i].Value)
	}
	return dst, err
}

// DecodeInFlight returns those of the records in data whose key's hash is wanted.
func DecodeInFlight[T any](data []byte, decode func([]byte, *T) ([]byte, error), wanted func(hash uint64) bool) (*Batch[T], error) {
	b := new(Batch[T])
	for len(data) > 0 {
		time, n := binary.Varint(data)
		if n <= 0 {
			return nil, codec.ErrCorrupt
		}
		size, m := binary.Uvarint(data[n:])
		if m <= 0 || size > uint64(len(data)-n-m) {
			return nil, codec.ErrCorrupt
		}
		key := data[n+m:][:size]
		r := Record[T]{Time: time, Hash: codec.Hash(key), KeyEnd: len(b.Keys) + len(key)}
		var err error
		if data, err = decode(data[n+m+len(key):], &r.Value); err != nil {
			return nil, err
		}
		if wanted(r.Hash) {
			b.Records, b.Keys = append(b.Records, r), append(b.Keys, key...)
		}
	}
	return b, nil
}
