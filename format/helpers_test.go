package format_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/weir-stream/weir/format"
)

type item struct {
	ID   int64  `json:"id"`
	Name string `json:"name"`
}

func fileOf(name, content string) format.File {
	return format.File{Name: name, Open: func(offset int64) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(content[min(offset, int64(len(content))):])), nil
	}}
}

// through returns file with wrap around each of its readers.
func through(file format.File, wrap func(io.Reader) io.Reader) format.File {
	open := file.Open
	file.Open = func(offset int64) (io.ReadCloser, error) {
		r, err := open(offset)
		return io.NopCloser(wrap(r)), err
	}
	return file
}

// A reading is all that one reader gave.
type reading[T any] struct {
	records []T
	bad     []*format.BadRecord
	steps   []string          // records and bad records, in order
	after   []format.Position // each step
	end     format.Position
	err     error // nil at the end of the file
}

func read[T any](f format.Format[T], file format.File) (got reading[T]) {
	r, err := f.Open(file)
	if err != nil {
		got.err = err
		return got
	}
	defer r.Close()
	for {
		record, err := r.Next()
		got.end = r.Position()
		if bad, ok := errors.AsType[*format.BadRecord](err); ok {
			got.bad = append(got.bad, bad)
			got.steps = append(got.steps, fmt.Sprintf("%v at byte %d: %.100q", bad, bad.Offset, bad.Raw))
		} else if err == nil {
			got.records = append(got.records, record)
			got.steps = append(got.steps, fmt.Sprintf("%#v", record))
		} else {
			if !errors.Is(err, io.EOF) {
				got.err = err
			}
			return got
		}
		got.after = append(got.after, got.end)
	}
}

// firstError returns what would stop a job that takes no bad records.
func (r reading[T]) firstError() error {
	if len(r.bad) > 0 {
		return r.bad[0]
	}
	return r.err
}

func wantRecords[T any](t *testing.T, got reading[T], want ...T) {
	t.Helper()
	wantValue(t, got.records, got.firstError(), want)
}

func wantValue[T any](t *testing.T, got T, err error, want T) {
	t.Helper()
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v\nwant %#v", got, err, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error = %v\nwant one with %q", err, want)
	}
}

func write[T any](t testing.TB, f format.Format[T], records ...T) string {
	t.Helper()
	data := f.Header()
	for _, record := range records {
		var err error
		if data, err = f.AppendRecord(data, record); err != nil {
			t.Fatal(err)
		}
	}
	return string(data)
}

func compress(t testing.TB, c format.Compression, content string) string {
	t.Helper()
	var out bytes.Buffer
	w, err := c.NewWriter(&out)
	if err != nil {
		t.Fatal(err)
	}
	_, err = io.WriteString(w, content)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func withCRLF(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

// savings are the ways in which editors and systems store the same text.
var savings = []struct {
	name string
	save func(string) string
}{
	{"clean", func(s string) string { return s }},
	{"CRLF", withCRLF},
	{"no final newline", func(s string) string { return strings.TrimSuffix(s, "\n") }},
	{"UTF-8 mark", func(s string) string { return "\ufeff" + withCRLF(s) }},
	{"UTF-16LE", func(s string) string { return inUTF16(binary.LittleEndian, withCRLF(s)) }},
	{"UTF-16BE", func(s string) string { return inUTF16(binary.BigEndian, s) }},
}
