package stored

import (
	"sync"

	"github.com/klauspost/compress/zstd"
)

// maxInflated bounds what a damaged length can make a reader allocate.
const maxInflated = 4 << 30

// Used this way, neither starts a goroutine.
var (
	encoders = sync.Pool{New: func() any {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
			zstd.WithWindowSize(256<<10), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
		return e // the options are constant, so they cannot fail
	}}
	decoders = sync.Pool{New: func() any {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxInflated))
		return d
	}}
)

// Compress appends data to dst as a Zstandard frame.
func Compress(dst, data []byte) []byte {
	e := encoders.Get().(*zstd.Encoder)
	defer encoders.Put(e)
	return e.EncodeAll(data, dst)
}

// Decompress reverses [Compress].
func Decompress(frame []byte) ([]byte, error) {
	d := decoders.Get().(*zstd.Decoder)
	defer decoders.Put(d)
	return d.DecodeAll(frame, nil)
}
