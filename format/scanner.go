package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const (
	firstBufferSize = 4 << 10
	usualBufferSize = 128 << 10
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
	mark    []byte            // the byte-order mark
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
		mark:    []byte(byteOrderMark),
		newline: []byte{'\n'},
		cr:      []byte{'\r'},
	}
	if err := s.open(0); err != nil {
		return nil, err
	}
	head := string(s.peek(signatureSize))
	if err := s.failure(); err != nil && len(head) < 2 {
		return nil, errors.Join(err, s.close())
	}
	if err := checkSignature(head); err != nil {
		return nil, errors.Join(err, s.close())
	}
	switch {
	case strings.HasPrefix(head, "\xff\xfe"):
		s.utf16 = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
		s.mark, s.newline, s.cr = []byte(head[:2]), []byte{'\n', 0}, []byte{'\r', 0}
	case strings.HasPrefix(head, "\xfe\xff"):
		s.utf16 = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
		s.mark, s.newline, s.cr = []byte(head[:2]), []byte{0, '\n'}, []byte{0, '\r'}
	}
	return s, nil
}

func (s *scanner) open(offset int64) error {
	if s.file.Open == nil {
		return errors.New("File.Open is not set")
	}
	stored, err := s.file.Open(offset)
	if err != nil {
		return err
	}
	s.stored, s.offset, s.data = stored, offset, nil
	s.src, s.err = CompressionOf(s.file.Name).NewReader(stored)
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
	switch compression := CompressionOf(s.file.Name); {
	case s.err == nil, isEnd(s.err):
		return nil
	case compression == Uncompressed:
		return s.err
	case !errors.Is(s.err, io.ErrUnexpectedEOF):
		return fmt.Errorf("decompress as %s: %w", compression, s.err)
	case s.file.Follow:
		return nil
	}
	return fmt.Errorf("the compressed data is cut short (copy the file again, or wait until it is written): %w", s.err)
}

// fill reads more into data, and reports whether there was any.
func (s *scanner) fill() bool {
	if s.err != nil {
		return false
	}
	if len(s.data) == cap(s.data) {
		if size := s.bufferSize(); size != len(s.buf) {
			s.buf = make([]byte, size)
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

// bufferSize returns the size that buf should have for the next read.
func (s *scanner) bufferSize() int {
	size := len(s.buf)
	switch {
	case size < usualBufferSize: // start small: most opens only look at a header or a short file
		return max(firstBufferSize, 2*size)
	case len(s.data) < usualBufferSize/2: // give back what a long record took
		return usualBufferSize
	case len(s.data) < size:
		return size
	case 4*size > s.window:
		return s.window + usualBufferSize
	}
	return 2 * size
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

// withoutMark returns raw, which starts at offset, without a byte-order mark.
func (s *scanner) withoutMark(raw []byte, offset int64) []byte {
	if offset == 0 {
		return bytes.TrimPrefix(raw, s.mark)
	}
	return raw
}

// text returns raw as UTF-8.
func (s *scanner) text(raw []byte) []byte {
	if s.utf16 != nil {
		raw, _ = s.utf16.Bytes(raw) // cannot fail: broken pairs become U+FFFD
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
