package format

import (
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// A Compression is a way to compress files. Its value is the file extension.
type Compression string

// The compressions that files can have.
const (
	Uncompressed Compression = ""
	Gzip         Compression = ".gz"
	Zstd         Compression = ".zst"
)

// maxZstdWindow bounds the memory that a file can claim. It is the zstd command's own default.
const maxZstdWindow = 128 << 20

// CompressionOf returns the compression that a file's extension names, in any letter case.
func CompressionOf(name string) Compression {
	switch strings.ToLower(path.Ext(name)) {
	case ".gz", ".gzip":
		return Gzip
	case ".zst", ".zstd":
		return Zstd
	}
	return Uncompressed
}

// NewWriter starts one segment on w. Close ends the segment and leaves w open.
// Segments joined end to end make a valid file.
func (c Compression) NewWriter(w io.Writer) (io.WriteCloser, error) {
	switch c {
	case Uncompressed:
		return nopCloser{w}, nil
	case Gzip:
		return gzip.NewWriter(w), nil
	case Zstd:
		return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	}
	return nil, fmt.Errorf("compress: unknown compression %q (use format.Gzip or format.Zstd)", string(c))
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

// NewReader decompresses r. It starts no goroutine, so its result needs no closing.
func (c Compression) NewReader(r io.Reader) (io.Reader, error) {
	switch c {
	case Gzip:
		return gzip.NewReader(r)
	case Zstd:
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}
	return r, nil
}
