package files

import (
	"bytes"
	"context"
	"io"
)

const (
	// tailSize is how much before its position a followed file must keep between two looks.
	tailSize = 1 << 10
	// maxTapped is when a tap stops waiting for a record's end, which is then sure
	// to lie further on, since a format reads more only when it needs more.
	maxTapped = 1 << 20
)

// A tap keeps the bytes that a format has fetched until it has passed them, so
// that a position's checksum covers exactly what was read.
type tap struct {
	at      Position
	data    []byte
	passed  int   // bytes of data that lie before at
	failure error // of fetching
}

func (t *tap) end() int64 { return t.at.offset() + int64(len(t.data)-t.passed) }

func (t *tap) passTo(offset int64) {
	n := int(offset - t.at.offset())
	t.at.pass(t.data[t.passed : t.passed+n])
	t.passed += n
}

// add takes those of the bytes at offset that come next. A format fetches others too, such as a header.
func (t *tap) add(offset int64, p []byte) {
	skip := t.end() - offset
	if skip < 0 || skip >= int64(len(p)) {
		return
	}
	if len(t.data)-t.passed > maxTapped {
		t.passTo(t.end() - tailSize)
	}
	if drop := t.passed - tailSize; drop > 0 {
		t.data, t.passed = append(t.data[:0], t.data[drop:]...), tailSize
	}
	t.data = append(t.data, p[skip:]...)
}

// tailAt returns the last bytes before p, if the tap is still there.
func (t *tap) tailAt(p Position) []byte {
	if t.at != p {
		return nil
	}
	return bytes.Clone(t.data[max(t.passed-tailSize, 0):t.passed])
}

func (t *tap) open(ctx context.Context, f file, offset int64) (io.ReadCloser, error) {
	r, err := f.open(ctx, offset)
	if err != nil {
		t.failure = err
		return nil, err
	}
	return &tapped{r, t, offset}, nil
}

type tapped struct {
	io.ReadCloser
	tap    *tap
	offset int64
}

func (r *tapped) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.tap.add(r.offset, p[:n])
	r.offset += int64(n)
	if err != nil && !isEnd(err) {
		r.tap.failure = err
	}
	return n, err
}
