package format

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const (
	firstBufferSize = 4 << 10
	bufferSize      = 128 << 10
)

// A scanner finds line ends in a file. It works on the undecoded bytes, so
// that offsets are exact in UTF-16 too.
type scanner struct {
	file   File
	stored io.Closer
	src    io.Reader
	err    error // from src; it matters once data is used up

	buf    []byte
	data   []byte // the part of buf not yet consumed
	offset int64  // of data in the file
	window int    // the most bytes that one record and its line end may take

	utf16   *encoding.Decoder // nil for UTF-8
	newline []byte            // in the file's encoding
	cr      []byte
}

// A stop is the reason why a line ends where it does.
type stop uint8

const (
	atNewline stop = iota
	atLimit
	atEOF
)

func openScanner(file File, limit int) (*scanner, error) {
	s := &scanner{
		file:    file,
		window:  (limit + 8) &^ 1, // room for a byte-order mark and CRLF, in whole UTF-16 units
		newline: []byte{'\n'},
		cr:      []byte{'\r'},
	}
	if err := s.open(0); err != nil {
		return nil, err
	}
	switch head := string(s.peek(4)); {
	case len(head) >= 2 && head[:2] == "\xff\xfe":
		s.utf16 = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
		s.newline, s.cr = []byte{'\n', 0}, []byte{'\r', 0}
	case len(head) >= 2 && head[:2] == "\xfe\xff":
		s.utf16 = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
		s.newline, s.cr = []byte{0, '\n'}, []byte{0, '\r'}
	case head == "PK\x03\x04":
		s.err, s.data = errors.New("it is a zip archive or a workbook, not text (unpack it, or save it as CSV)"), nil
	case head == "\x28\xb5\x2f\xfd", len(head) == 4 && head[:3] == "\x1f\x8b\x08":
		s.err, s.data = errors.New("it is compressed (end its name in .gz for gzip or .zst for zstd)"), nil
	}
	if err := s.failure(); err != nil && len(s.data) < 2 {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *scanner) open(offset int64) error {
	stored, err := s.file.Open(offset)
	if err != nil {
		return err
	}
	s.stored, s.offset, s.data = stored, offset, nil
	s.src, s.err = CompressionOf(s.file.Name).newReader(stored)
	return nil
}

func (s *scanner) close() error {
	stored := s.stored
	if stored == nil {
		return nil
	}
	s.stored = nil
	return stored.Close()
}

// failure returns the error that ended the input, unless that was its natural end.
func (s *scanner) failure() error {
	halfWritten := s.file.Follow && CompressionOf(s.file.Name) != Uncompressed && errors.Is(s.err, io.ErrUnexpectedEOF)
	if halfWritten || s.err == io.EOF {
		return nil
	}
	return s.err
}

// fill reads more into data, and reports whether there was any.
func (s *scanner) fill() bool {
	if s.err != nil {
		return false
	}
	if len(s.data) == cap(s.data) {
		// Start small: most opens only look at a header or a short file.
		if len(s.buf) < bufferSize || len(s.data) == len(s.buf) {
			s.buf = make([]byte, max(firstBufferSize, min(2*len(s.buf), s.window+bufferSize)))
		}
		s.data = s.buf[:copy(s.buf, s.data)]
	}
	n := 0
	for n == 0 && s.err == nil {
		n, s.err = s.src.Read(s.data[len(s.data):cap(s.data)])
	}
	s.data = s.data[:len(s.data)+n]
	return n > 0
}

// peek returns the next n bytes, or fewer at the end of the input.
func (s *scanner) peek(n int) []byte {
	for len(s.data) < n && s.fill() {
	}
	return s.data[:min(n, len(s.data))]
}

func (s *scanner) consume(n int) {
	s.data = s.data[n:]
	s.offset += int64(n)
}

// lineEnd returns where in data the line that starts at from ends, newline included.
func (s *scanner) lineEnd(from int) (int, stop) {
	unit := len(s.newline)
	for {
		data := s.data[:min(len(s.data), s.window)]
		if i := s.index(data[from:]); i >= 0 {
			return from + i + unit, atNewline
		}
		if len(data) == s.window {
			return s.window, atLimit
		}
		from = len(data) - len(data)%unit
		if !s.fill() {
			return len(data), atEOF
		}
	}
}

func (s *scanner) index(data []byte) int {
	if s.utf16 == nil {
		return bytes.IndexByte(data, s.newline[0])
	}
	for i := 0; i+1 < len(data); i += 2 {
		if data[i] == s.newline[0] && data[i+1] == s.newline[1] {
			return i
		}
	}
	return -1
}

// adoptCR makes CR the line end if the first line ends with that alone, as
// spreadsheets on a Mac save CSV.
func (s *scanner) adoptCR() {
	unit := len(s.cr)
	sawCR := false
	for i := 0; i < s.window; i += unit {
		switch next := s.peek(i + unit)[i:]; {
		case len(next) < unit, bytes.Equal(next, s.newline):
			return
		case bytes.Equal(next, s.cr):
			sawCR = true
		case sawCR:
			s.newline = s.cr
			return
		}
	}
}

// text returns raw, which starts at offset, as UTF-8 without a byte-order mark.
func (s *scanner) text(raw []byte, offset int64) []byte {
	if s.utf16 != nil {
		raw, _ = s.utf16.Bytes(raw) // cannot fail: broken pairs become U+FFFD
	}
	if offset == 0 {
		raw = bytes.TrimPrefix(raw, []byte(byteOrderMark))
	}
	return raw
}

// seek moves on to a saved position and checks that it still fits the file.
func (s *scanner) seek(to Position) error {
	if to.Offset == s.offset {
		return nil
	}
	unit := len(s.newline)
	before := to.Offset - int64(unit)
	if before < s.offset {
		return ErrChanged
	}
	if before > s.offset+int64(len(s.data)) && CompressionOf(s.file.Name) == Uncompressed {
		if err := errors.Join(s.close(), s.open(before)); err != nil {
			return err
		}
	}
	for s.offset < before && len(s.peek(1)) > 0 {
		s.consume(int(min(before-s.offset, int64(len(s.data)))))
	}
	around := s.peek(unit + 1)
	if err := s.failure(); err != nil && len(around) <= unit {
		return err
	}
	if len(around) < unit || len(around) > unit && to.Within == 0 && !bytes.HasPrefix(around, s.newline) {
		return ErrChanged
	}
	s.consume(unit)
	return nil
}

// countLines returns the number of line ends in the first n bytes of a plain UTF-8 file.
func countLines(file File, n int64) (int64, error) {
	stored, err := file.Open(0)
	if err != nil {
		return 0, err
	}
	defer stored.Close()
	var lines lineCounter
	_, err = io.CopyN(&lines, stored, n)
	return int64(lines), err
}

type lineCounter int64

func (c *lineCounter) Write(p []byte) (int, error) {
	*c += lineCounter(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}
