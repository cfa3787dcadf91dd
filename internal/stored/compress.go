package stored

import (
	"bytes"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// maxInflated bounds what a damaged length can make a reader allocate.
const maxInflated = 4 << 30

// Used as a stream, an encoder has no goroutine and no channel. A pooled channel
// would end the process of a host that tests its job under testing/synctest.
var encoders = sync.Pool{New: func() any {
	e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(256<<10), zstd.WithLowerEncoderMem(true), zstd.WithZeroFrames(true))
	return e // the options are constant, so they cannot fail
}}

// Compress appends data to dst as a Zstandard frame.
func Compress(dst, data []byte) []byte {
	e, out := encoders.Get().(*zstd.Encoder), bytes.NewBuffer(dst)
	defer encoders.Put(e)
	e.ResetContentSize(out, int64(len(data)))
	_, _ = e.Write(data) // a buffer takes all
	_ = e.Close()
	e.Reset(nil)
	return out.Bytes()
}

// Decompress reverses [Compress].
func Decompress(frame []byte) ([]byte, error) {
	d, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxInflated))
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.DecodeAll(frame, nil)
}
