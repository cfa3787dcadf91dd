package format

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// A column converts between one field and the text of its cells.
type column struct {
	field
	isText   bool // an empty cell is a value
	isFloat  bool
	verbatim bool // spaces inside quotes are part of the value
	// One of these is nil if the type has only one of MarshalText and UnmarshalText.
	parse func(v reflect.Value, text string) error
	print func(v reflect.Value) (string, error)
}

func newColumn(f field, s spelling) (column, error) {
	c := column{field: f}
	t := pointee(f.typ)
	marshals, unmarshals := implements[encoding.TextMarshaler](t), implements[encoding.TextUnmarshaler](t)
	switch zero := reflect.Zero(t); {
	case f.indirect:
		return c, errors.New("it lies behind an embedded pointer (embed the struct itself)")
	case t == reflect.TypeFor[time.Time]():
		c.print = marshalText
		c.parse = func(v reflect.Value, text string) (err error) {
			*v.Addr().Interface().(*time.Time), err = s.parseTime(text)
			return err
		}
	case t == reflect.TypeFor[time.Duration]():
		c.print = func(v reflect.Value) (string, error) { return time.Duration(v.Int()).String(), nil }
		c.parse = func(v reflect.Value, text string) error {
			d, err := time.ParseDuration(text)
			if err != nil {
				return errors.New("is not a duration like 1m30s")
			}
			v.SetInt(int64(d))
			return nil
		}
	case marshals || unmarshals:
		c.verbatim = true
		if marshals {
			c.print = marshalText
		}
		if unmarshals {
			c.parse = unmarshalText
		}
	case t.Kind() == reflect.String:
		c.isText, c.verbatim = true, true
		c.print = func(v reflect.Value) (string, error) { return v.String(), nil }
		c.parse = func(v reflect.Value, text string) error {
			v.SetString(text)
			return nil
		}
	case t.Kind() == reflect.Bool:
		c.print = func(v reflect.Value) (string, error) { return strconv.FormatBool(v.Bool()), nil }
		c.parse = func(v reflect.Value, text string) error {
			b, err := parseBool(text)
			v.SetBool(b)
			return err
		}
	case isNumber(zero):
		c.isFloat, c.print = zero.CanFloat(), s.printNumber
		c.parse = func(v reflect.Value, text string) error {
			return s.setNumber(v, strings.TrimPrefix(text, "'")) // as ForSpreadsheets marks a long id
		}
	default:
		return c, fmt.Errorf("a cell cannot hold a %v (give it MarshalText and UnmarshalText methods, or leave it out with the tag `csv:\"-\"`)", t)
	}
	return c, nil
}

func unmarshalText(v reflect.Value, text string) error {
	if err := v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text)); err != nil {
		return fmt.Errorf("is not a %v: %w", v.Type(), err)
	}
	return nil
}

func marshalText(v reflect.Value) (string, error) {
	text, err := v.Addr().Interface().(encoding.TextMarshaler).MarshalText()
	return string(text), err
}

func (s spelling) printNumber(v reflect.Value) (string, error) {
	switch {
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), nil
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), nil
	}
	text := strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits())
	if len(text) > 24 {
		text = strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits())
	}
	if s.decimal == ',' {
		text = strings.Replace(text, ".", ",", 1)
	}
	return text, nil
}

// set stores a cell in the column's field of row.
func (c *column) set(row reflect.Value, from cell, keepSpaces bool) error {
	text := from.text
	if !c.verbatim || !from.quoted && !keepSpaces {
		text = strings.TrimSpace(text)
	}
	if text == "" {
		switch {
		case c.isText && from.quoted:
		case c.isText || c.optional:
			return nil
		default:
			return fmt.Errorf("column %q is empty (%s)", c.name, optionalHint)
		}
	}
	v := row.FieldByIndex(c.index)
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(c.typ.Elem()))
		v = v.Elem()
	}
	if err := c.parse(v, text); err != nil {
		return c.refuse(text, err)
	}
	return nil
}

func (c *column) refuse(text string, why error) error {
	return fmt.Errorf("column %q: %.60q %w", c.name, text, why)
}
