package format

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"
)

// A layout says where one file keeps the columns of a table.
type layout[T any] struct {
	*table[T]
	separators *separators
	cellOf     []int  // for each column; -1 if it is absent
	headerRow  string // empty for messages
	// doubtPoints is set where 1.234 is as likely to be a thousand as one.
	doubtPoints bool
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
	if l.maxCells > 1 && l.headerRow != "" && string(bytes.TrimPrefix(data, []byte(byteOrderMark))) == l.headerRow {
		return zero, errors.New("the row repeats the header, as when files are joined (remove it)")
	}
	if l.cells, err = l.separators.split(l.cells[:0], string(data)); err != nil {
		return zero, err
	}
	switch n := len(l.cells); {
	case n < l.minCells:
		return zero, fmt.Errorf("the row has only %d of %d cells", n, l.minCells)
	case n > l.maxCells:
		return zero, fmt.Errorf("the row has %d cells for %d columns (put quotes around a value that holds the separator)", n, l.maxCells)
	}
	l.record = zero
	row := reflect.ValueOf(&l.record).Elem()
	for i, at := range l.cellOf {
		if at < 0 {
			continue
		}
		c, from := &l.columns[i], l.cells[at]
		if l.doubtPoints && c.isFloat && pointMayGroup(strings.TrimSpace(from.text)) {
			return zero, c.refuse(from.text, errPoint)
		}
		if err := c.set(row, from, l.keepSpaces); err != nil {
			return zero, err
		}
	}
	return l.record, nil
}
