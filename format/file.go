package format

import (
	"errors"
	"fmt"
	"io"
)

// ErrChanged is the cause of refusing a [Position] that does not fit its file.
var ErrChanged = errors.New("file was truncated or replaced since it was last read")

// A File says what a [Reader] reads.
type File struct {
	// Name appears in errors, and its extension selects the [Compression].
	Name string

	// Open returns the stored bytes from offset on. It may be called several
	// times, also while an earlier result is still open.
	Open func(offset int64) (io.ReadCloser, error)

	// Start and End select the records that begin in the byte range
	// [Start, End), so adjacent ranges share none and miss none. An End of 0
	// means the end of the file. Any other range than the whole file needs
	// [Format.Splittable].
	Start, End int64

	// From resumes an earlier reader of the same range. Zero starts afresh.
	From Position

	// Follow says that the file may still grow, so a last record without its
	// line end is left unread. After [io.EOF], open it again with From.
	Follow bool
}

func (f File) failed(err error) error { return fmt.Errorf("read %s: %w", f.Name, notEOF(err)) }

func isEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // a wrapped io.EOF is a failure
}

// notEOF keeps a failure from passing for the end of the file. A dropped
// connection or a user's decoder may well wrap io.EOF.
func notEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return errors.New(err.Error())
	}
	return err
}

// A Position is a place to resume reading. Save it whole.
type Position struct {
	// Offset counts bytes from the start of the file, after decompression.
	Offset int64
	// Line counts the lines passed since [File.Start]. When Start is 0, it is
	// the number of the line on which the last record ended.
	Line int64
	// Within is not 0 when Offset lies inside a record that is being skipped,
	// such as one over the size limit.
	Within uint8
}

// A BadRecord is the error for one record that cannot be decoded.
// Reading can go on after it.
type BadRecord struct {
	File   string
	Offset int64  // of the record's first byte
	Line   int64  // of its first line in the whole file, counted from 1
	Raw    []byte // as stored, without the line end; cut at the size limit
	Err    error
}

func (b *BadRecord) Error() string { return fmt.Sprintf("read %s: line %d: %v", b.File, b.Line, b.Err) }

// Unwrap returns the cause.
func (b *BadRecord) Unwrap() error { return b.Err }

// Splittable reports whether file can be read in byte ranges. It cannot if it
// is CSV, compressed or UTF-16.
func (f Format[T]) Splittable(file File) (bool, error) {
	if f.table != nil || CompressionOf(file.Name) != Uncompressed {
		return false, nil
	}
	in, err := openScanner(file, f.limit)
	if err != nil {
		return false, file.failed(err)
	}
	return in.utf16 == nil, in.close()
}
