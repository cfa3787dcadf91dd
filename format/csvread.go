package format

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxTitleRows is how many rows may stand above the header.
const maxTitleRows = 100

// A layout says where one file keeps the columns of a table.
type layout[T any] struct {
	*table[T]
	separators *separators
	names      []cell // the header; nil for messages
	cellOf     []int  // for each column; -1 if it is absent
	found      int    // columns that are not absent
	repeated   string // a column that the header has twice
	// A row may leave out the unnamed cells that end the header.
	minCells, maxCells int

	// One reader's scratch.
	cells  []cell
	record T
}

func (t *table[T]) messageLayout() *layout[T] {
	n := len(t.columns)
	l := &layout[T]{table: t, separators: separatorsOf(string(t.separatorOrComma())), minCells: n, maxCells: n}
	for i := range n {
		l.cellOf = append(l.cellOf, i)
	}
	return l
}

// layoutOf takes row for the header.
func (t *table[T]) layoutOf(row string, separator rune) *layout[T] {
	l := &layout[T]{table: t, separators: separatorsOf(string(separator)), cellOf: slices.Repeat([]int{-1}, len(t.columns))}
	names, err := l.separators.split(nil, row)
	if err != nil {
		return l
	}
	l.names, l.maxCells = names, len(names)
	for i, name := range names {
		folded := foldColumn(name.text)
		if folded != "" {
			l.minCells = i + 1
		}
		switch place, ok := t.places[folded]; {
		case ok && l.cellOf[place] >= 0:
			l.repeated = t.columns[place].name
		case ok:
			l.cellOf[place] = i
			l.found++
		}
	}
	return l
}

func (l *layout[T]) missing() (names []string) {
	for i, c := range l.columns {
		if l.cellOf[i] < 0 && (!c.optional || l.found == 0) {
			names = append(names, c.name)
		}
	}
	return names
}

// readHeader moves r past the first row that names every required column, and
// sets it up for the rows below. Without such a row yet, r is at its end.
func (t *table[T]) readHeader(r *Reader[T]) error {
	candidates := ",;\t|"
	if t.separator != 0 {
		candidates = string(t.separator)
	}
	r.in.adoptCR()
	r.quotes = separatorsOf(candidates)

	var best *layout[T]
	var bestLine int64
	var fr frame
	ended := false
	for range maxTitleRows + 1 {
		err := r.frame(&fr)
		if ended = errors.Is(err, io.EOF); ended {
			break
		}
		if err := errors.Join(err, fr.err); err != nil {
			return fmt.Errorf("look for the header: %w", err)
		}
		if r.quotes.blank(fr.text) {
			continue
		}
		for _, separator := range candidates {
			l := t.layoutOf(string(fr.text), separator)
			if best == nil || l.missing() == nil && best.missing() != nil || l.found > best.found {
				best, bestLine = l, fr.start.Line+1
			}
		}
		if best.missing() != nil {
			continue
		}
		if best.repeated != "" {
			return fmt.Errorf("line %d: the header has the column %q twice (rename one)", bestLine, best.repeated)
		}
		r.quotes, r.blank, r.decode = best.separators, best.separators.blank, best.decodeRow
		return nil
	}
	if ended && (best == nil || r.in.file.Follow && 2*best.found < len(t.columns)) {
		r.at, r.err = Position{}, io.EOF
		return nil
	}
	if best == nil {
		return fmt.Errorf("no header in the first %d rows, which are blank (remove them)", maxTitleRows+1)
	}
	return fmt.Errorf("line %d: %w", bestLine, best.mismatch())
}

func (l *layout[T]) mismatch() error {
	var names []string
	for _, name := range l.names[:min(len(l.names), 30)] {
		names = append(names, name.text)
	}
	switch all := strings.Join(names, ""); {
	case strings.Contains(all, "\x00"):
		return errNUL
	case !utf8.ValidString(all):
		return errNotUTF8
	case l.found == 0:
		return fmt.Errorf("no header names the columns %q; this row has %.40q (add a header, or set format.Separator)", l.missing(), names)
	}
	return fmt.Errorf("the header lacks the columns %q; it has %.40q (name a column with a csv tag; %s)", l.missing(), names, optionalHint)
}

// decodeMessage works on a copy of l, since many goroutines share it.
func (l *layout[T]) decodeMessage(data []byte) (T, error) {
	own := *l
	own.cells = make([]cell, 0, l.maxCells)
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	data = bytes.TrimSuffix(bytes.TrimSuffix(data, []byte("\n")), []byte("\r"))
	return own.decodeRow(data)
}

func (l *layout[T]) decodeRow(data []byte) (zero T, err error) {
	if !utf8.Valid(data) {
		return zero, errNotUTF8
	}
	if l.cells, err = l.separators.split(l.cells[:0], string(data)); err != nil {
		return zero, err
	}
	switch n := len(l.cells); {
	case n < l.minCells:
		return zero, fmt.Errorf("the row has only %d of %d cells", n, l.minCells)
	case n > l.maxCells:
		return zero, fmt.Errorf("the row has %d cells for %d columns (put quotes around a value that holds the separator)", n, l.maxCells)
	case n > 1 && slices.Equal(l.cells, l.names):
		return zero, errors.New("the row repeats the header, as when files are joined (remove it)")
	}
	l.record = zero
	row := reflect.ValueOf(&l.record).Elem()
	for i, at := range l.cellOf {
		if at < 0 {
			continue
		}
		if err := l.columns[i].set(row, l.cells[at], l.keepSpaces); err != nil {
			return zero, err
		}
	}
	return l.record, nil
}
