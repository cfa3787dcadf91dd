package format_test

import (
	"encoding/csv"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/format"
)

type order struct {
	ID     int64   `csv:"order_id"`
	Name   string  `json:"name"`
	Amount float64 `csv:"amount" json:"other"`
	Note   *string
}

func TestCSVLayoutsReadAlike(t *testing.T) {
	for name, content := range map[string]string{
		"semicolons":        "order_id;name;amount\n1;a, b;2.5\n",
		"tabs":              "order_id\tname\tamount\n1\ta, b\t2.5\n",
		"bars":              "order_id|name|amount\n1|a, b|2.5\n",
		"sep line":          "sep=;\norder_id;name;amount\n1;a, b;2.5\n",
		"header spelling":   " Order ID ,NAME,\"Amount\u00a0\"\n1,\"a, b\",2.5\n",
		"wrapped header":    "\"Order\nID\",name,amount\n1,\"a, b\",2.5\n",
		"order and extras":  ",amount,x,name,order_id\n0,2.5,?,\"a, b\",1\n",
		"title":             "Orders, March,,\n,,\nExported,today,\norder_id,name,amount\n1,\"a, b\",2.5\n,,\n",
		"title with a name": "Amount\norder_id,name,amount\n1,\"a, b\",2.5\n",
		"spaces":            "order_id, name, amount\n 1 , \"a, b\" , 2.5 \n",
		"all quoted":        "\"order_id\",\"name\",\"amount\"\n\"1\",\"a, b\",\"2.5\"\n",
		"empty columns":     "order_id,name,amount,note,,\n1,\"a, b\",2.5,,,\n",
		"CR":                "order_id,name,amount\r1,\"a, b\",2.5\r",
		"CR CR LF":          "order_id,name,amount\r\r\n1,\"a, b\",2.5\r\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			wantRecords(t, read(format.CSV[order](), fileOf("f", content)), order{1, "a, b", 2.5, nil})
		})
	}
}

func TestCSVErrorsNameTheCause(t *testing.T) {
	const header = "order_id,name,amount\n"
	for _, tc := range []struct{ content, want string }{
		{"order_id,name\n1,a\n", `line 1: the header lacks the columns ["amount"]`},
		{"Title\norder_id;name;amuont\n", `line 2: the header lacks the columns ["amount"]; it has ["order_id" "name" "amuont"]`},
		{"1,a,2\n", "no header names the columns"},
		{"order_id:name:amount\n", "format.Separator"},
		{"order_id,name,amount,Name\n", `the column "name" twice`},
		{"1,a,2\n" + header + "2,b,3\n", "line 2: the row above the header reads as data"},
		{strings.Repeat("\n", 200) + header, "no header in the first"},
		{"o\x00r\x00d\x00\n\x00", "UTF-16 without"},
		{header + "1,Zo\xeb,2\n", "line 2: the text is not UTF-8"},
		{header + "1,a\n", "only 2 of 3 cells"},
		{header + "1,a,2,5\n", "4 cells for 3 columns"},
		{header + "1,a,\n", `column "amount" is empty`},
		{header + "1,\"a\"b,2\n", "text follows a closing quote"},
		{header + "\ufeff" + header, "repeats the header"},
		{"order_id;name;amount\n1;a;1.234\n", `"1.234" has a point that may separate thousands`},
		{header + strings.Repeat(",", 70_000) + "x\n", "more than 65,536 cells"},
	} {
		got := read(format.CSV[order](), fileOf("f", tc.content))
		wantError(t, got.firstError(), tc.want)
		wantValue(t, got.records, nil, nil)
	}
}

func TestCSVOptions(t *testing.T) {
	const semicolons = "order_id;name;amount\n1; a ;1.234\n"
	wantRecords(t, read(format.CSV[order](format.Numbers(',', '.')), fileOf("f", semicolons)), order{1, "a", 1234, nil})
	wantRecords(t, read(format.CSV[order](format.Numbers('.', 0), format.KeepSpaces()), fileOf("f", semicolons)), order{1, " a ", 1.234, nil})
	wantRecords(t, read(format.CSV[item](format.Separator(':')), fileOf("f", "id:name\n1:5\" nail\n")), item{1, `5" nail`})
	wantValue(t, format.CSV[item](format.Separator('\t')).Extension(), nil, ".tsv")

	wantError(t, format.CSV[item](format.Separator('"')).CheckRead(), "cannot separate")
	wantError(t, format.CSV[item](format.Numbers(',', ',')).CheckRead(), "format.Numbers")
	wantError(t, format.CSV[item](format.DayFirst(), format.MonthFirst()).CheckRead(), "conflict")
	wantError(t, format.CSV[item]().CheckWrite(), "ForPrograms")
	wantError(t, format.CSV[item](format.ForPrograms(), format.ForSpreadsheets()).CheckWrite(), "either")
}

func TestCSVMessages(t *testing.T) {
	f := format.CSV[item](format.ForPrograms())
	message, err := f.Append(nil, item{1, "a\nb"})
	wantValue(t, string(message), err, "1,\"a\nb\"")
	got, err := f.Decode(append(message, "\r\n"...))
	wantValue(t, got, err, item{1, "a\nb"})
	_, err = f.Decode([]byte("1,a\n2,b"))
	wantError(t, err, "3 cells")
}

// A word keeps its spaces through MarshalText.
type word struct{ label }

func (w *word) UnmarshalText(text []byte) error {
	w.text = string(text)
	return nil
}

func TestCSVForProgramsIsExact(t *testing.T) {
	type all struct {
		Int   int64
		Uint  uint64
		Float float64
		Small float32
		Bool  bool
		At    time.Time
		Took  time.Duration
		Addr  netip.Addr
		Word  word
		Text  string
		Maybe *string
	}
	at, addr := time.Date(2024, 2, 1, 9, 30, 0, 1, time.UTC), netip.IPv6Loopback()
	rows := []all{
		{math.MinInt64, math.MaxUint64, math.MaxFloat64, 0.1, true, at, -time.Nanosecond, addr, word{label{" w "}}, "=1+1", new("")},
		{0, 0, 1.234, float32(math.Inf(-1)), false, time.Time{}, 0, addr, word{label{"w"}}, " a,\"b\"\r\n;", nil},
	}
	for _, option := range []format.CSVOption{format.Separator(','), format.Separator(';'), format.Separator('\t'), format.Numbers(',', '.')} {
		f := format.CSV[all](format.ForPrograms(), option)
		wantRecords(t, read(f, fileOf("f", write(t, f, rows...))), rows...)
	}

	type sparse struct {
		Text *string
		N    *int
	}
	f := format.CSV[sparse](format.ForPrograms())
	wantRecords(t, read(f, fileOf("f", write(t, f, sparse{}))), sparse{})
	_, err := f.Append(nil, sparse{Text: new("\xff")})
	wantError(t, err, "not UTF-8")
}

func TestCSVForSpreadsheetsKeepsTextAsText(t *testing.T) {
	f := format.CSV[item](format.ForSpreadsheets())
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1 555": "'+1 555", "-1+1": "'-1+1", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1",
		" =1": "' =1", "\t=1": "\t'=1", "a;=1": "a;'=1", "a\n\"=1": "a\n'\"=1", "1234567890123456": "'1234567890123456",
		"-1.5": "-1.5", "-1,5": "-1,5", "a=b, c-d": "a=b, c-d", "": "",
	} {
		rows, err := csv.NewReader(strings.NewReader(write(t, f, item{-7, text}))).ReadAll()
		wantValue(t, rows, err, [][]string{{"\ufeffid", "name"}, {"-7", want}})
	}
	long := item{1<<53 + 1, "a"}
	wantValue(t, write(t, f, long), nil, "\ufeffid,name\r\n'9007199254740993,a\r\n")
	wantRecords(t, read(f, fileOf("f", write(t, f, long))), long)
}
