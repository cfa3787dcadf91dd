package format_test

import (
	"encoding/csv"
	"encoding/json"
	"math"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"github.com/weir-stream/weir/format"
)

// FuzzReader checks that any bytes read the same in pieces, resumed and in ranges.
func FuzzReader(f *testing.F) {
	for _, s := range savings {
		f.Add(s.save("Title\nid;name\n1;\"a\n\"\"b\"\n\nx;y\n2;"+strings.Repeat("z", 60)+"\n"), uint8(3))
		f.Add(s.save(`{"id":1,"name":"a"}`+"\n\nbad\n"), uint8(19))
	}
	f.Add("id,name\r1,a\r2,\"b\r", uint8(0))
	f.Add(savings[4].save("id,name\n")+"0", uint8(0))
	lines, rows := format.Lines().MaxRecordSize(24), format.CSV[item]().MaxRecordSize(24)
	f.Fuzz(func(t *testing.T, content string, cut uint8) {
		if len(content) > 400 {
			t.Skip("the checks take quadratic time")
		}
		file := fileOf("f", content)
		if whole := read(rows, file); whole.err == nil {
			checkResuming(t, rows, through(file, iotest.OneByteReader), whole)
		}
		if whole := read(lines, file); whole.err == nil {
			checkResuming(t, lines, through(file, iotest.OneByteReader), whole)
		}
		if ok, _ := lines.Splittable(file); ok && content != "" {
			checkRanges(t, lines, content, int64(1+int(cut)%len(content)))
		}
	})
}

// FuzzJSON checks what is accepted against encoding/json.
func FuzzJSON(f *testing.F) {
	f.Add(`{"id":1,"name":"a"}`)
	f.Add(`{"x":[{"id":"\\\""}],"NAME":"", "id":"0"}`)
	f.Add(`{"name":"\",\"id\":1","id":null}`)
	f.Add(`{"list":[{"id":1,"name":"a"}],"by_key":{"k":{}},"next":{"sizes":[1,null]}}`)
	items, trees := format.JSON[item](), format.JSON[nested]()
	f.Fuzz(func(t *testing.T, text string) {
		data := []byte(strings.TrimPrefix(text, "\ufeff"))
		if _, err := trees.Decode([]byte(text)); err == nil && !json.Valid(data) {
			t.Fatal("accepted invalid JSON")
		}
		got, err := items.Decode([]byte(text))
		if err != nil {
			return
		}
		var keys map[string]json.RawMessage
		if err := json.Unmarshal(data, &keys); err != nil {
			t.Fatal(err)
		}
		given := 0
		for key, value := range keys {
			key = strings.NewReplacer("_", "", "-", "").Replace(key)
			if string(value) != "null" && (strings.EqualFold(key, "id") || strings.EqualFold(key, "name")) {
				given++
			}
		}
		if given != 2 {
			t.Fatalf("%d of 2 keys gave %+v", given, got)
		}
	})
}

// FuzzRoundTrip checks that values come back exactly, and that no cell for a spreadsheet is a formula.
func FuzzRoundTrip(f *testing.F) {
	f.Add(" a,\"b\"\r\n", int64(math.MinInt64), 0.1)
	f.Add("\ufeff=1;@x\\", int64(0), 1e300)
	f.Add("", int64(1), -1.234)
	type row struct {
		Text  string
		Int   int64
		Float float64
	}
	f.Fuzz(func(t *testing.T, text string, n int64, x float64) {
		if !utf8.ValidString(text) || math.IsNaN(x) || math.IsInf(x, 0) {
			t.Skip("JSON cannot hold it")
		}
		want := row{text, n, x}
		for _, exact := range []format.Format[row]{format.JSON[row](), format.CSV[row](format.ForPrograms())} {
			wantRecords(t, read(exact, fileOf("f", write(t, exact, want, want))), want, want)
		}
		sheet := csv.NewReader(strings.NewReader(write(t, format.CSV[row](format.ForSpreadsheets()), want)))
		sheet.LazyQuotes, sheet.FieldsPerRecord, sheet.Comma = true, -1, ';'
		rows, err := sheet.ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		for _, cells := range rows {
			for _, cell := range cells {
				if strings.IndexAny(cell, "=+@") == 0 {
					t.Fatalf("%q would run", cell)
				}
			}
		}
	})
}

// FuzzCell checks that a date or whole number, however spelt, survives being written.
func FuzzCell(f *testing.F) {
	for _, seed := range []string{"25.03.2024, 6:05 pm", "2024-03-25 18:05:00.5+01", "1.20e3", "−7."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if at, err := cellOf[time.Time](text); err == nil {
			if back, err := cellOf[time.Time](at.Format(time.RFC3339Nano)); err != nil || !back.Equal(at) {
				t.Fatalf("%v came back as %v, %v", at, back, err)
			}
		}
		if n, err := cellOf[int32](text); err == nil {
			x, err := cellOf[float64](text)
			wantValue(t, x, err, float64(n))
		}
	})
}
