package format

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	jsonv1 "github.com/goccy/go-json"
	"github.com/goccy/go-json/jsontext"
	json "github.com/goccy/go-json/v2"
)

// JSON returns the format whose records are JSON values, one to a line in a
// file (JSON Lines).
//
// Keys match fields by their json tag or name, whatever the letter case,
// underscores and dashes; other keys are ignored. A field must be present and
// not null, at any depth, unless it is a pointer or tagged omitempty or
// omitzero. A number decoded into an interface is an [encoding/json.Number],
// so that it stays exact.
func JSON[T any]() Format[T] {
	t := reflect.TypeFor[T]()
	builder := shapeBuilder{shapes: map[reflect.Type]*shape{}}
	root, err := builder.shapeOf(t)
	if err != nil {
		return refused[T](fmt.Errorf("format.JSON[%v]: %w", t, err))
	}
	c := &jsonCodec[T]{shape: root}
	c.scratch.New = func() any { return new(T) }
	c.plain = json.JoinOptions(json.MatchCaseInsensitiveNames(true), jsonv1.FormatDurationAsNano(true), json.Deterministic(true))
	c.lenient = json.JoinOptions(c.plain, json.WithUnmarshalers(json.UnmarshalFromFunc(unmarshalLeniently)))
	c.first = c.plain
	if builder.sawInterface {
		c.first = c.lenient
	}
	// The library has its own rules for tags, and applies them on first use.
	if t := pointee(t); t.Kind() == reflect.Struct && !decodesItself(t) {
		if err := json.Unmarshal([]byte("{}"), new(T), c.plain); err != nil {
			return refused[T](fmt.Errorf("format.JSON[%v]: %w", t, err))
		}
	}
	return New(".jsonl", c.decode, c.append)
}

type jsonCodec[T any] struct {
	shape *shape
	// Decoding tries first, and after a failure the much slower lenient.
	plain, first, lenient json.Options
	scratch               sync.Pool // of zero *T; reflection would move a local T to the heap
}

func (c *jsonCodec[T]) decode(data []byte) (record T, err error) {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	var zero T
	into := c.scratch.Get().(*T)
	if err = json.Unmarshal(data, into, c.first); err != nil {
		*into = zero
		err = json.Unmarshal(data, into, c.lenient)
	}
	switch {
	case err != nil:
		err = c.explain(data, err)
	case !c.shape.filled(reflect.ValueOf(into).Elem()):
		err = c.shape.verify(data)
	}
	if err == nil {
		record = *into
	}
	*into = zero
	c.scratch.Put(into)
	return record, err
}

func (c *jsonCodec[T]) explain(data []byte, err error) error {
	switch data = bytes.TrimSpace(data); {
	case !utf8.Valid(data):
		return errNotUTF8
	case bytes.IndexByte(data, 0) >= 0:
		return errNUL
	case string(data) == "{", bytes.HasPrefix(data, []byte("[")) && c.shape.places != nil:
		return fmt.Errorf("expected one whole JSON object on each line (convert an array with jq -c '.[]', indented objects with jq -c .): %w", err)
	}
	return err
}

var (
	errNotUTF8 = errors.New("the text is not UTF-8; it may be in a Windows code page (save it as UTF-8)")
	errNUL     = errors.New("the text holds NUL bytes; it may be UTF-16 without a byte-order mark (save it as UTF-8)")
)

func (c *jsonCodec[T]) append(dst []byte, record T) ([]byte, error) {
	data, err := json.MarshalOf(record, c.plain)
	return append(dst, data...), err
}

// unmarshalLeniently reads what the library refuses or rounds: dates in other
// spellings, numbers in quotes, whole numbers like 12.0, and numbers in interfaces.
func unmarshalLeniently(dec *jsontext.Decoder, into any) error {
	v := reflect.ValueOf(into).Elem()
	kind := dec.PeekKind()
	var set func(text string) error
	switch {
	case kind == '"' && v.Type() == reflect.TypeFor[time.Time]():
		set = func(text string) error {
			t, err := spelling{}.parseTime(text)
			v.Set(reflect.ValueOf(t))
			return err
		}
	case kind == '0' && v.Kind() == reflect.Interface:
		set = func(text string) error {
			v.Set(reflect.ValueOf(stdjson.Number(text)))
			return nil
		}
	case (kind == '0' || kind == '"') && isNumber(v) && !decodesItself(v.Type()):
		set = func(text string) error {
			if !strings.ContainsAny(text, "0123456789") { // NaN and Inf, which JSON cannot write back
				return errors.New("is not a number")
			}
			if kind == '0' { // a bare point is never a thousands separator
				return spelling{decimal: '.'}.setNumber(v, text)
			}
			return spelling{}.setNumber(v, text)
		}
	default:
		return errors.ErrUnsupported
	}
	token, err := dec.ReadToken()
	if err != nil {
		return err
	}
	text := strings.TrimSpace(token.String())
	if err := set(text); err != nil {
		return fmt.Errorf("%.60q %w", text, err)
	}
	return nil
}
