package bucket

import (
	"context"
	"errors"
	"io"
	"net/http"

	"gocloud.dev/blob"

	"github.com/weir-stream/weir/internal/bucket/folder"
)

// Read opens length bytes of an object from offset on, or all the rest if
// length is negative. The range is cut to the object's size; a transfer that
// ends sooner is an error. It returns [ErrNotFound] for an absent key.
func (b *Bucket) Read(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	asked := length
	switch {
	case length == 0:
		asked = 1 // Cloud drivers leak the response to an empty range.
	case offset+length < offset:
		asked = -1 // Negative, or so long that it overflows.
	}
	var body *blob.Reader
	err := b.do(ctx, "read", key, folder.CheckKey, func() error {
		return b.find(ctx, key, func() (err error) {
			body, err = b.blobs.NewRangeReader(ctx, key, offset, asked, nil)
			if err != nil && (offset > 0 || asked > 0) && b.endsBy(ctx, key, offset) {
				return nil
			}
			if err == nil && body.Size() == 0 && b.folder == nil {
				if err = b.mustBeListed(ctx, key); err != nil { // Some servers answer for a directory.
					body.Close()
				}
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	if body == nil {
		return http.NoBody, nil
	}
	if length == 0 {
		return http.NoBody, b.describe("read", key, body.Close())
	}
	left := max(body.Size()-offset, 0)
	if length > 0 {
		left = min(left, length)
	}
	return &reader{bucket: b, key: key, body: body, left: left}, nil
}

// endsBy reports whether a cloud object has no bytes from offset on, a range
// that servers refuse.
func (b *Bucket) endsBy(ctx context.Context, key string, offset int64) bool {
	if b.folder != nil {
		return false
	}
	object, err := b.blobs.Attributes(ctx, key)
	return err == nil && object.Size <= offset
}

// reader ends with io.EOF only after the last byte of its range.
type reader struct {
	bucket *Bucket
	key    string
	body   *blob.Reader
	left   int64
}

func (r *reader) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, r.end()
	}
	n, err := r.body.Read(p[:min(int64(len(p)), r.left)])
	r.left -= int64(n)
	if err == io.EOF { //nolint:errorlint // A dropped connection wraps io.EOF.
		if r.left == 0 {
			return n, nil
		}
		err = io.ErrUnexpectedEOF
	}
	return n, r.bucket.describe("read", r.key, err)
}

// end checks that the transfer stops where it said it would. One that is
// decompressed on the way gives no size, and would otherwise read as empty.
func (r *reader) end() error {
	_, err := io.ReadFull(r.body, make([]byte, 1))
	if err == io.EOF { //nolint:errorlint // A dropped connection wraps io.EOF.
		return io.EOF
	}
	if err == nil {
		err = errors.New("the store sent more than it announced (store the object without a Content-Encoding)")
	}
	return r.bucket.describe("read", r.key, err)
}

func (r *reader) Close() error { return r.bucket.describe("read", r.key, r.body.Close()) }
