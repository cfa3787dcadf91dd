package format

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxTitleRows is how many rows may stand above the header.
const maxTitleRows = 100

// A candidate is one row, taken for the header under one separator.
type candidate[T any] struct {
	layout[T]
	line     int64
	names    []string
	filled   int      // cells that are not empty
	found    int      // columns that it names
	missing  []string // columns that it must name and does not
	repeated string   // a column that it names twice
}

func (t *table[T]) candidateOf(row string, separator rune) *candidate[T] {
	c := &candidate[T]{layout: layout[T]{
		table:      t,
		separators: separatorsOf(string(separator)),
		cellOf:     slices.Repeat([]int{-1}, len(t.columns)),
		headerRow:  row,
		// Spreadsheets write semicolons where the comma is the decimal mark.
		doubtPoints: separator == ';' && t.separator == 0 && t.decimal == 0,
	}}
	cells, err := c.separators.split(nil, row)
	if err != nil {
		cells = []cell{{text: row}}
	}
	c.maxCells = len(cells)
	for i, name := range cells {
		c.names = append(c.names, name.text)
		folded := foldColumn(name.text)
		if folded != "" {
			c.minCells = i + 1
			c.filled++
		}
		switch place, ok := t.places[folded]; {
		case ok && c.cellOf[place] >= 0:
			c.repeated = t.columns[place].name
		case ok:
			c.cellOf[place] = i
			c.found++
		}
	}
	for i, column := range t.columns {
		if c.cellOf[i] < 0 && (!column.optional || c.found == 0) {
			c.missing = append(c.missing, column.name)
		}
	}
	return c
}

func (c *candidate[T]) beats(other *candidate[T]) bool {
	switch {
	case other == nil:
		return true
	case (c.missing == nil) != (other.missing == nil):
		return c.missing == nil
	case c.found != other.found:
		return c.found > other.found
	}
	return c.filled > other.filled
}

// readHeader moves r past the first row that names every required column, and
// sets it up for the rows below. Without such a row yet, r is at its end.
func (t *table[T]) readHeader(r *Reader[T]) error {
	choices := ",;\t|"
	if t.separator != 0 {
		choices = string(t.separator)
	}
	r.in.adoptCR()
	r.quotes = separatorsOf(choices)

	var best *candidate[T]
	var above string
	for range maxTitleRows + 1 {
		var fr frame
		err := r.frame(&fr)
		if isEnd(err) {
			if best != nil && (!r.in.file.Follow || !best.mayBeTitle()) {
				break
			}
			r.at, r.err = Position{}, io.EOF
			return nil
		}
		if err := errors.Join(err, fr.err); err != nil {
			return fmt.Errorf("look for the header: %w", err)
		}
		if r.quotes.blank(fr.text) {
			continue
		}
		row := string(fr.text)
		for _, separator := range choices {
			if c := t.candidateOf(row, separator); c.beats(best) {
				best, c.line = c, fr.start.Line+1
			}
		}
		if best.missing == nil {
			if err := best.check(above); err != nil {
				return fmt.Errorf("line %d: %w", best.line, err)
			}
			r.quotes, r.blank, r.decode = best.separators, best.separators.blank, best.decodeRow
			return nil
		}
		above = row
	}
	if best == nil {
		return fmt.Errorf("no header in the first %d rows, which are blank (remove them)", maxTitleRows+1)
	}
	return fmt.Errorf("line %d: %w", best.line, best.mismatch())
}

// mayBeTitle reports whether the real header may be yet to come in a growing
// file. A row as wide as the table is a wrong header or data.
func (c *candidate[T]) mayBeTitle() bool {
	return 2*c.found < len(c.columns) && c.filled < max(2, len(c.columns))
}

// check reports why a row with every required column still cannot be the header.
func (c *candidate[T]) check(above string) error {
	if c.repeated != "" {
		return fmt.Errorf("the header has the column %q twice (rename one)", c.repeated)
	}
	for _, name := range c.names {
		folded := foldColumn(name)
		if _, known := c.places[folded]; known {
			continue
		}
		for i, column := range c.columns {
			if c.cellOf[i] < 0 && misspells([]byte(folded), foldColumn(column.name)) {
				return errors.New("the header " + misspelling(name, column.name))
			}
		}
	}
	if _, err := c.decodeRow([]byte(above)); err == nil {
		filled := len(slices.DeleteFunc(c.cells, func(c cell) bool { return strings.TrimSpace(c.text) == "" }))
		if filled > 1 && 2*filled > c.filled {
			return errors.New("the row above the header reads as data, as when a sort moves the header (move the header to the top, or remove the title)")
		}
	}
	return nil
}

func (c *candidate[T]) mismatch() error {
	names := c.names[:min(len(c.names), 30)]
	switch {
	case strings.Contains(c.headerRow, "\x00"):
		return errNUL
	case !utf8.ValidString(c.headerRow):
		return errNotUTF8
	case c.found == 0:
		return fmt.Errorf("no header names the columns %q; this row has %.40q (add a header, or set format.Separator)", c.missing, names)
	}
	return fmt.Errorf("the header lacks the columns %q; it has %.40q (name a column with a csv tag; %s)", c.missing, names, optionalHint)
}
