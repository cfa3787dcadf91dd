package format

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"
)

// CSV returns the format whose records are the rows of a table. T is a struct.
//
// In a file, columns match fields by their csv tag, json tag or name, whatever
// the order, letter case and spacing; other columns are ignored. A column must
// be present, and unless it is text also filled, except where its field is a
// pointer or tagged omitempty or omitzero. Even then, a column that looks like
// a misspelling of an absent one is an error. A message has no header and
// holds the fields in order.
//
// Writing needs [ForPrograms] or [ForSpreadsheets].
func CSV[T any](options ...CSVOption) Format[T] {
	t := new(table[T])
	for _, option := range options {
		option(&t.csvConfig)
	}
	name := fmt.Sprintf("format.CSV[%v]", reflect.TypeFor[T]())
	if err := cmp.Or(t.check(), t.addColumns()); err != nil {
		return refused[T](fmt.Errorf("%s: %w", name, err))
	}
	f := New(".csv", t.messageLayout().decodeMessage, t.appendRow)
	f.table = t
	if t.separator == '\t' {
		f.extension = ".tsv"
	}
	for _, c := range t.columns {
		if c.parse == nil {
			f.readErr = fmt.Errorf("%s: field %s: %v cannot be read (give it an UnmarshalText method)", name, c.name, c.typ)
		}
		if c.print == nil {
			f.writeErr = fmt.Errorf("%s: field %s: %v cannot be written (give it a MarshalText method)", name, c.name, c.typ)
		}
	}
	if t.forPrograms == t.forSpreadsheets {
		f.writeErr = fmt.Errorf("%s: to write CSV, give either format.ForPrograms(), which keeps values exact, or format.ForSpreadsheets(), which keeps text from running as a formula", name)
	}
	return f
}

// A CSVOption adjusts [CSV].
type CSVOption func(*csvConfig)

type csvConfig struct {
	spelling
	separator                    rune // 0 to find it in the header
	keepSpaces                   bool
	forPrograms, forSpreadsheets bool
}

// ForPrograms writes every value exactly.
func ForPrograms() CSVOption { return func(c *csvConfig) { c.forPrograms = true } }

// ForSpreadsheets writes a byte-order mark and CRLF line ends, and puts an
// apostrophe before text that would run as a formula and before whole numbers
// too long for a spreadsheet to keep.
func ForSpreadsheets() CSVOption { return func(c *csvConfig) { c.forSpreadsheets = true } }

// Separator sets the character between cells. By default a file's header
// decides among comma, semicolon, tab and bar, and all else uses a comma.
func Separator(separator rune) CSVOption { return func(c *csvConfig) { c.separator = separator } }

// KeepSpaces keeps the spaces around unquoted text, which are trimmed by default.
func KeepSpaces() CSVOption { return func(c *csvConfig) { c.keepSpaces = true } }

// Numbers sets the decimal mark, a point or a comma, and the thousands
// separator, 0 for none. Numbers(',', '.') reads 1.234,5. Thousands
// separators are never written.
func Numbers(decimal, thousands rune) CSVOption {
	return func(c *csvConfig) { c.decimal, c.thousands = decimal, thousands }
}

// DayFirst reads 01/02/2024 as 1 February. By default such a date is refused.
func DayFirst() CSVOption { return func(c *csvConfig) { c.dayFirst = true } }

// MonthFirst reads 01/02/2024 as 2 January. By default such a date is refused.
func MonthFirst() CSVOption { return func(c *csvConfig) { c.monthFirst = true } }

// TimeZone sets the zone of times read without an offset. The default is UTC.
func TimeZone(zone *time.Location) CSVOption { return func(c *csvConfig) { c.zone = zone } }

func (c *csvConfig) check() error {
	switch numbersSet := c.decimal != 0 || c.thousands != 0; {
	case c.separator < 0 || c.separator >= utf8.RuneSelf || strings.ContainsRune("\"\r\n", c.separator):
		return fmt.Errorf("%q cannot separate cells (use an ASCII character other than a quote or a line end)", c.separator)
	case numbersSet && (c.decimal != '.' && c.decimal != ',' || c.decimal == c.thousands || strings.ContainsRune("+-eE"+digits, c.thousands)):
		return errors.New("format.Numbers needs a point or a comma as the decimal mark, and another thousands separator")
	case c.dayFirst && c.monthFirst:
		return errors.New("format.DayFirst and format.MonthFirst conflict (give one)")
	}
	return nil
}

func (c *csvConfig) separatorOrComma() byte { return byte(cmp.Or(c.separator, ',')) }

// A table is what CSV knows of T.
type table[T any] struct {
	csvConfig
	columns []column
	places  map[string]int // in columns, by folded name
}

func (t *table[T]) addColumns() error {
	typ := reflect.TypeFor[T]()
	if typ.Kind() != reflect.Struct || typ.NumField() == 0 {
		return errors.New("a row must be a struct with a field for each column")
	}
	fields, err := fieldsOf(typ, "csv", "json")
	if err != nil {
		return err
	}
	for _, f := range fields {
		c, err := newColumn(f, t.spelling)
		if err != nil {
			return fmt.Errorf("field %s: %w", f.name, err)
		}
		t.columns = append(t.columns, c)
	}
	t.places, err = indexByName(fields, foldColumn)
	return err
}
