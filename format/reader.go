package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

// A Reader yields the records of one [File].
type Reader[T any] struct {
	in     *scanner
	limit  int
	decode func([]byte) (T, error)
	blank  func([]byte) bool // nil if blank lines are records
	quotes *separators       // nil unless records may hold quoted line ends

	at          Position
	linesBefore int64 // ahead of the range; -1 until a bad record needs the count
	err         error // ends reading
}

// A frame is one undecoded record, valid until the next is read.
type frame struct {
	start     Position
	raw, text []byte
	err       error // why it cannot be decoded
}

// Open starts reading file. The caller must close the reader.
func (f Format[T]) Open(file File) (*Reader[T], error) {
	r := &Reader[T]{limit: f.limit, decode: f.decode, blank: isBlank}
	err := f.CheckRead()
	if err == nil {
		r.in, err = openScanner(file, f.limit)
	}
	if err == nil {
		if err = r.start(f, file); err != nil {
			err = errors.Join(err, r.Close())
		}
	}
	if err != nil {
		return nil, file.failed(err)
	}
	return r, nil
}

func (r *Reader[T]) start(f Format[T], file File) error {
	if file.Start < 0 || file.End != 0 && file.End < file.Start {
		return fmt.Errorf("bytes %d to %d are not a range", file.Start, file.End)
	}
	whole := file.Start == 0 && file.End == 0
	if !whole && (f.table != nil || r.in.utf16 != nil || CompressionOf(file.Name) != Uncompressed) {
		return errors.New("CSV, compressed and UTF-16 files cannot be read in ranges (ask Format.Splittable first)")
	}
	if f.verbatim != nil {
		r.decode, r.blank = f.verbatim(), nil
	}
	if f.table != nil {
		if err := f.table.readHeader(r); err != nil {
			return err
		}
	}
	from := file.From
	if file.Start > 0 {
		r.linesBefore = -1
		if from == (Position{}) {
			// The line that holds the byte before Start is the previous range's.
			from = Position{Offset: file.Start - 1, Within: uint8(bare)}
		}
	}
	if from == (Position{}) {
		return nil
	}
	if err := r.in.seek(from); err != nil {
		return fmt.Errorf("resume at byte %d: %w", from.Offset, err)
	}
	r.at = from
	return nil
}

// Next returns the next record, or [io.EOF] after the last. After a
// [*BadRecord] error, reading can go on; any other error is final.
func (r *Reader[T]) Next() (T, error) {
	var zero T
	var fr frame
	for r.err == nil {
		if err := r.frame(&fr); err != nil {
			r.fail(err)
			break
		}
		if fr.err == nil {
			if r.blank != nil && r.blank(fr.text) {
				continue
			}
			var record T
			if record, fr.err = r.decode(fr.text); fr.err == nil {
				return record, nil
			}
		}
		return zero, r.bad(&fr)
	}
	return zero, r.err
}

// Position returns the place just after the record, good or bad, that Next
// last returned.
func (r *Reader[T]) Position() Position { return r.at }

// Close releases the file.
func (r *Reader[T]) Close() error { return r.in.close() }

func (r *Reader[T]) fail(err error) {
	if r.err = err; !isEnd(err) {
		r.err = r.in.file.failed(fmt.Errorf("after byte %d: %w", r.at.Offset, err))
	}
}

func (r *Reader[T]) bad(fr *frame) error {
	if r.linesBefore < 0 {
		var err error
		if r.linesBefore, err = countLines(r.in.file, r.in.file.Start-1); err != nil {
			r.at = fr.start
			r.fail(fmt.Errorf("count the lines before a bad record: %w", err))
			return r.err
		}
	}
	return &BadRecord{
		File:   r.in.file.Name,
		Offset: fr.start.Offset,
		Line:   r.linesBefore + fr.start.Line + 1,
		Raw:    bytes.Clone(fr.raw),
		Err:    notEOF(fr.err),
	}
}

// frame cuts the next record from the input and moves past it.
func (r *Reader[T]) frame(fr *frame) error {
	in := r.in
	for {
		if in.file.End > 0 && r.at.Offset >= in.file.End {
			return io.EOF
		}
		if r.at.Within == 0 {
			break
		}
		if err := r.skip(); err != nil {
			return err
		}
	}
	n, lines, state, why := r.extent(cellStart)
	if why == atEOF {
		if err := in.failure(); err != nil {
			return err
		}
		if in.file.Follow || len(in.withoutMark(in.data, in.offset)) == 0 {
			return io.EOF
		}
		if n%len(in.newline) != 0 {
			return errors.New("the UTF-16 text ends in the middle of a character (copy the file again)")
		}
	}
	raw := in.data[:n]
	fr.start, fr.err = r.at, nil
	r.advance(n, lines, state, why)

	if why == atNewline {
		raw = raw[:n-len(in.newline)]
	}
	raw = bytes.TrimSuffix(raw, in.cr)
	body := in.withoutMark(raw, fr.start.Offset)
	if why == atLimit || len(body) > r.limit {
		fr.raw, fr.err = raw[:r.limit], tooLarge(r.limit)
		return nil
	}
	fr.raw, fr.text = raw, in.text(body)
	if why == atEOF && fr.start.Offset == 0 && r.quotes == nil && bytes.IndexByte(bytes.TrimRight(fr.text, "\r"), '\r') >= 0 {
		fr.err = errors.New("the file's lines end in CR alone, as on old Macs (save it with LF or CRLF line ends)")
	}
	return nil
}

// extent finds the end of the record at the head of the input, or of as much
// of it as the size limit allows.
func (r *Reader[T]) extent(state quoting) (n int, lines int64, _ quoting, why stop) {
	for {
		from := n
		n, why = r.in.lineEnd(from)
		if why == atNewline || why == atEOF && n > from {
			lines++
		}
		if r.quotes != nil {
			state = r.quotes.after(state, r.in.text(r.in.withoutMark(r.in.data[from:n], r.in.offset+int64(from))))
		}
		if why != atNewline || state != quoted {
			return n, lines, state, why
		}
	}
}

func (r *Reader[T]) advance(n int, lines int64, state quoting, why stop) {
	r.in.consume(n)
	r.at = Position{Offset: r.in.offset, Line: r.at.Line + lines}
	if why == atLimit {
		r.at.Within = uint8(state)
	}
}

// skip passes over more of a record that is not to be returned.
func (r *Reader[T]) skip() error {
	n, lines, state, why := r.extent(quoting(r.at.Within))
	if why == atEOF {
		if err := r.in.failure(); err != nil {
			return err
		}
		if r.in.file.Follow {
			return io.EOF
		}
	}
	if state == misquoted || state == quoted && why == atEOF {
		// Not one huge cell, then, but good rows behind a stray quote.
		return errors.New("the record that was over the size limit has an unmatched quote, which hides the rows after it (remove or double that quote)")
	}
	r.advance(n, lines, state, why)
	return nil
}
