// Package format turns bytes into records and back, for every connector.
//
// [Lines], [JSON], [CSV] and [New] each give a [Format]. It handles single
// messages with [Format.Decode] and [Format.Append], and files with
// [Format.Open] and [Format.AppendRecord]. Input that does not fit the
// record's type is an error, never a zero value.
//
// A Format is immutable and safe for concurrent use. A [Reader] belongs to
// one goroutine.
package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// DefaultMaxRecordSize is the size in bytes above which a record is refused,
// unless [Format.MaxRecordSize] sets another.
const DefaultMaxRecordSize = 16 << 20

// ErrTooLarge is the cause of refusing a record over the size limit.
var ErrTooLarge = errors.New("record is over the size limit")

const byteOrderMark = "\ufeff"

// A Format reads and writes records of type T.
type Format[T any] struct {
	extension string
	limit     int
	decode    func([]byte) (T, error)
	append    func([]byte, T) ([]byte, error)

	readErr, writeErr error

	// verbatim, if set, makes one reader's decoder, which also gets blank lines.
	verbatim func() func([]byte) (T, error)
	// table is set for CSV, whose files have a header and multi-line records.
	table *table[T]
}

// New returns a format made of two functions. In a file, each record is one
// line and blank lines are skipped.
//
// decode must not keep its argument. Either function may be nil if the format
// is only written or only read. Both are called from several goroutines.
func New[T any](extension string, decode func(data []byte) (T, error), appendTo func(dst []byte, record T) ([]byte, error)) Format[T] {
	f := Format[T]{limit: DefaultMaxRecordSize, decode: decode, append: appendTo}
	if extension != "" {
		f.extension = "." + strings.TrimPrefix(extension, ".")
	}
	if decode == nil {
		f.readErr = errors.New("format cannot be read: give format.New a decode function")
	}
	if appendTo == nil {
		f.writeErr = errors.New("format cannot be written: give format.New an append function")
	}
	return f
}

func refused[T any](err error) Format[T] {
	return Format[T]{limit: DefaultMaxRecordSize, readErr: err, writeErr: err}
}

// MaxRecordSize returns a copy of f that refuses to read records of more than
// n bytes, not counting the line end.
func (f Format[T]) MaxRecordSize(n int) Format[T] {
	const most = 1 << 30
	f.limit = n
	if n < 1 || n > most {
		f.readErr = fmt.Errorf("format: MaxRecordSize(%d): give a size from 1 byte to 1 GiB", n)
	}
	return f
}

// CheckRead reports why f cannot be read, such as an unsuitable T.
// A source calls it before the job starts.
func (f Format[T]) CheckRead() error {
	if f.decode == nil {
		return cmp.Or(f.readErr, errUnset)
	}
	return f.readErr
}

// CheckWrite reports why f cannot be written. A sink calls it before the job starts.
func (f Format[T]) CheckWrite() error {
	if f.append == nil {
		return cmp.Or(f.writeErr, errUnset)
	}
	return f.writeErr
}

var errUnset = errors.New("no format given: use format.Lines, format.JSON, format.CSV or format.New")

// Decode reads one message. The record shares no memory with data.
func (f Format[T]) Decode(data []byte) (T, error) {
	var zero T
	if err := f.CheckRead(); err != nil {
		return zero, err
	}
	if len(data) > f.limit {
		return zero, tooLarge(f.limit)
	}
	return f.decode(data)
}

func tooLarge(limit int) error {
	return fmt.Errorf("%w of %d bytes (raise it with Format.MaxRecordSize)", ErrTooLarge, limit)
}

// Append appends record to dst as one message, with no terminator.
// On an error it returns dst unchanged.
func (f Format[T]) Append(dst []byte, record T) ([]byte, error) {
	if err := f.CheckWrite(); err != nil {
		return dst, err
	}
	out, err := f.append(dst, record)
	if err != nil {
		return dst, fmt.Errorf("encode record: %w", err)
	}
	return out, nil
}

// AppendRecord appends record to dst as it stands in a file, terminator
// included. It refuses a record that would not read back as one, and then
// returns dst unchanged.
func (f Format[T]) AppendRecord(dst []byte, record T) ([]byte, error) {
	out, err := f.Append(dst, record)
	if err != nil {
		return dst, err
	}
	if f.table != nil {
		return append(out, f.table.lineEnd()...), nil
	}
	line := out[len(dst):]
	switch {
	case bytes.IndexByte(line, '\n') >= 0:
		return dst, fmt.Errorf("encode record %.60q: it holds a line break and would read back as two records (escape it, or write JSON or CSV)", line)
	case f.verbatim == nil && isBlank(line):
		return dst, errors.New("encode record: it is a blank line, which readers skip (have the format write something for it)")
	case len(line) > 0 && line[len(line)-1] == '\r':
		// A reader takes one CR as part of the line end, so give it one to take.
		out = append(out, '\r')
	}
	return append(out, '\n'), nil
}

// Header returns the bytes that start each written file, if any.
func (f Format[T]) Header() []byte {
	if f.table == nil {
		return nil
	}
	return f.table.header()
}

// Extension returns the ending of a written file's name, such as ".csv".
func (f Format[T]) Extension() string { return f.extension }

func isBlank(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 }
