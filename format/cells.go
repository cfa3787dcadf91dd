package format

import (
	"bytes"
	"errors"
	"strings"
)

// This file is CSV's syntax. encoding/csv cannot serve: it turns CRLF inside
// quotes into LF, has no size limit, and cannot pause inside a record.

// separators is the set of bytes that end a cell.
type separators [256]bool

func separatorsOf(set string) *separators {
	var s separators
	for _, c := range []byte(set) {
		s[c] = true
	}
	return &s
}

// A quoting is the state between two bytes of a row.
// The values are saved in [Position.Within], so they never change.
type quoting uint8

const (
	cellStart  quoting = 1 // nothing but spaces yet
	bare       quoting = 2 // in an unquoted cell, where a quote is just a character
	quoted     quoting = 3
	afterQuote quoting = 4 // a second quote would continue the cell
	closed     quoting = 5 // in the spaces after a quoted cell
	misquoted  quoting = 6 // text followed a closing quote; the row ends with its line
)

func (s *separators) next(state quoting, c byte) quoting {
	switch {
	case state == misquoted:
		return misquoted
	case state == quoted && c == '"':
		return afterQuote
	case state == quoted, c == '"' && (state == cellStart || state == afterQuote):
		return quoted
	case s[c]:
		return cellStart
	case state == bare:
		return bare
	}
	space := c == ' ' || c == '\t' || c == '\r' || c == '\n'
	switch {
	case state == cellStart && space:
		return cellStart
	case state == cellStart:
		return bare
	case space:
		return closed
	}
	return misquoted
}

func (s *separators) after(state quoting, text []byte) quoting {
	if n := len(text); state == cellStart && n > 0 && text[n-1] == '\n' && bytes.IndexByte(text, '"') < 0 {
		return bare // the usual row, which ends here
	}
	for _, c := range text {
		state = s.next(state, c)
	}
	return state
}

type cell struct {
	text   string
	quoted bool
}

// maxCells keeps a row of nothing but separators from taking many times its size.
const maxCells = 1 << 16

// split appends the cells of one row to cells.
func (s *separators) split(cells []cell, row string) ([]cell, error) {
	for len(cells) < maxCells {
		state, end := cellStart, 0
		for ; end < len(row) && (state == quoted || !s[row[end]]); end++ {
			if state != bare {
				state = s.next(state, row[end])
			}
		}
		switch text := row[:end]; state {
		case quoted:
			return cells, errors.New("a quote is never closed (close it, and write a quote inside a cell twice)")
		case misquoted:
			return cells, errors.New("text follows a closing quote (write a quote inside a cell twice)")
		case afterQuote, closed:
			text = strings.TrimSpace(text)
			cells = append(cells, cell{strings.ReplaceAll(text[1:len(text)-1], `""`, `"`), true})
		default:
			cells = append(cells, cell{text, false})
		}
		if end == len(row) {
			return cells, nil
		}
		row = row[end+1:]
	}
	return cells, errors.New("the row has more than 65,536 cells")
}

// blank reports whether row holds nothing but separators and spaces.
func (s *separators) blank(row []byte) bool {
	for _, c := range row {
		if !s[c] && c != ' ' && c != '\t' && c != '\r' {
			return false
		}
	}
	return true
}

func appendQuoted(dst []byte, text string) []byte {
	dst = append(dst, '"')
	dst = append(dst, strings.ReplaceAll(text, `"`, `""`)...)
	return append(dst, '"')
}
