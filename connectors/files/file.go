package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/runtime"
)

// A file is one file of a tree, as it was last listed.
type file struct {
	tree tree
	name string
	stamp
}

func (f file) String() string { return f.tree.show(f.name) }

func (f file) line(n int64) string { return fmt.Sprintf("%s:%d", f, n) }

func compressed(name string) bool { return format.CompressionOf(name) != format.Uncompressed }

func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // a wrapped io.EOF is a broken connection
}

func (f file) changed() error {
	return runtime.Permanent(fmt.Errorf("%s: %w (put the old content back and give the new another name, or start again with a new checkpoint location)", f, format.ErrChanged))
}

func (f file) missing() error {
	return runtime.Permanent(fmt.Errorf("%s has not been read to its end: %w (put it back, or an empty file if none of it was read, or use files.SkipRemoved)", f, fs.ErrNotExist))
}

// open returns the file's content from offset on. It is decompressed here, not
// by the format, so that checksums hold when a mended file is compressed anew.
func (f file) open(ctx context.Context, offset int64) (io.ReadCloser, error) {
	c := &content{ctx: ctx, file: f}
	var skip int64
	if compressed(f.name) {
		offset, skip = 0, offset
	}
	stored, err := f.tree.open(ctx, f.name, offset)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, f.missing()
	} else if err != nil {
		return nil, err
	}
	c.stored.ReadCloser = stored
	c.plain, err = format.CompressionOf(f.name).NewReader(&c.stored)
	if c.err = c.explain(err); skip > 0 {
		_, _ = io.CopyN(io.Discard, c, skip) // the next Read repeats the error
	}
	return c, nil
}

// A watched reader remembers how it failed, which its consumer may not pass on whole.
type watched struct {
	io.ReadCloser
	failure error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if err != nil && !isEnd(err) {
		w.failure = err
	}
	return n, err
}

type content struct {
	ctx    context.Context
	file   file
	stored watched
	plain  io.Reader
	err    error
}

func (c *content) Read(p []byte) (n int, _ error) {
	if c.err == nil {
		c.err = context.Cause(c.ctx)
	}
	if c.err == nil {
		n, c.err = c.plain.Read(p)
		c.err = c.explain(c.err)
	}
	return n, c.err
}

// explain tells damaged data from a failure to fetch it.
func (c *content) explain(err error) error {
	switch {
	case c.stored.failure != nil:
		return c.stored.failure
	case err == nil || isEnd(err):
		return err
	}
	return runtime.Permanent(fmt.Errorf("decompress %s: %w (if it is cut short or damaged, copy it again)", c.file, err))
}

func (c *content) Close() error { return c.stored.Close() }

// copyTo writes up to length bytes from offset on to w, and returns how many there were.
func (f file) copyTo(ctx context.Context, w io.Writer, offset, length int64) (int64, error) {
	if length == 0 {
		return 0, nil
	}
	r, err := f.open(ctx, offset)
	if err != nil {
		return 0, err
	}
	defer r.Close()
	return io.Copy(w, io.LimitReader(r, length))
}

func (f file) bytesAt(ctx context.Context, offset, length int64) ([]byte, error) {
	var data bytes.Buffer
	_, err := f.copyTo(ctx, &data, offset, length)
	return data.Bytes(), err
}

// A visitor is a writer that only looks.
type visitor func([]byte)

func (v visitor) Write(p []byte) (int, error) {
	v(p)
	return len(p), nil
}

// holds reports whether what p has read stands in the file at start.
func (f file) holds(ctx context.Context, p Position, start int64) (bool, error) {
	var found Position
	_, err := f.copyTo(ctx, visitor(found.pass), start, p.Length)
	return found.Length == p.Length && found.Sum == p.Sum, err
}

func (f file) linesBefore(ctx context.Context, offset int64) (lines int64, err error) {
	_, err = f.copyTo(ctx, visitor(func(p []byte) { lines += int64(bytes.Count(p, []byte{'\n'})) }), 0, offset)
	return lines, err
}

// eachLine visits the lines that start at or after offset, which must not be 0,
// with up to headSize bytes from there on, until visit returns false.
func (f file) eachLine(ctx context.Context, offset int64, visit func(start int64, head []byte) bool) error {
	offset--
	r, err := f.open(ctx, offset)
	if err != nil {
		return err
	}
	defer r.Close()
	for lines := bufio.NewReaderSize(r, 64<<10); ; {
		line, err := lines.ReadSlice('\n')
		switch offset += int64(len(line)); {
		case err == nil:
			// An error comes again with the next line.
			if head, _ := lines.Peek(headSize); !visit(offset, head) {
				return nil
			}
		case isEnd(err):
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

// lineStart returns where the first line at or after offset starts, or else the file's size.
func (f file) lineStart(ctx context.Context, offset int64) (int64, error) {
	if offset == 0 {
		return 0, nil
	}
	found := f.size
	err := f.eachLine(ctx, offset, func(start int64, _ []byte) bool {
		found = start
		return false
	})
	return found, err
}
