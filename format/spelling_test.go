package format_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/weir-stream/weir/format"
)

func cellOf[V any](text string, options ...format.CSVOption) (V, error) {
	row, err := format.CSV[struct{ V V }](options...).Decode([]byte(`"` + text + `"`))
	return row.V, err
}

// checkCells takes what each text prints as, and what the others' errors say.
func checkCells[V any](t *testing.T, values, errs map[string]string, options ...format.CSVOption) {
	t.Helper()
	for text, want := range values {
		got, err := cellOf[V](text, options...)
		wantValue(t, text+" is "+fmt.Sprint(got), err, text+" is "+want)
	}
	for text, want := range errs {
		_, err := cellOf[V](text, options...)
		wantError(t, err, want)
	}
}

func TestNumberSpellings(t *testing.T) {
	checkCells[int64](t,
		map[string]string{"+7": "7", "007": "7", "−7": "-7", "12.0": "12", "1.2E+03": "1200", "9007199254740993": "9007199254740993"},
		map[string]string{
			"1.5": "not a whole number", "1.000": "may separate thousands", "1,000": "thousands separator", "1 000": "thousands separator",
			"1.23457E+15": "lost digits", "9223372036854775808": "does not fit", "0x10": "not a plain number", "n/a": "not a plain number",
		})
	checkCells[uint8](t, map[string]string{"255": "255"}, map[string]string{"256": "does not fit", "-1": "does not fit"})
	checkCells[float32](t,
		map[string]string{".5": "0.5", "1.234": "1.234", "NaN": "NaN"},
		map[string]string{"1,5": "decimal comma", "1e99": "does not fit", "1_0": "not a plain", "$1": "not a plain", "(1)": "not a plain"})
	checkCells[float64](t,
		map[string]string{"1.234,5": "1234.5", "-0,5": "-0.5"},
		map[string]string{"1.5": "separators given", "12.34,5": "separators given"}, format.Numbers(',', '.'))
	checkCells[int](t, map[string]string{"1\u202f234 567": "1234567"}, nil, format.Numbers(',', ' '))
	checkCells[bool](t, map[string]string{"TRUE": "true", "no": "false", "1": "true"}, map[string]string{"maybe": "neither"})
}

func TestDateSpellings(t *testing.T) {
	day := time.Date(2024, 3, 25, 0, 0, 0, 0, time.UTC)
	evening := day.Add(18*time.Hour + 5*time.Minute)
	for want, texts := range map[time.Time][]string{
		day: {"2024-03-25", "2024/3/25", "20240325", "25/03/2024", "3/25/2024", "25.03.2024", "25-Mar-2024", "25 March 2024", "Mar 25, 2024"},
		evening: {
			"2024-03-25T18:05:00Z", "2024-03-25 18:05:00", "2024-03-25t18:05", "2024-03-25T19:05:00+0100", "2024-03-25 13:05:00.000-05",
			"3/25/2024 6:05 pm", "25.03.2024, 18:05", "Mon, 25 Mar 2024 18:05:00 GMT", "2024-03-25 18:05:00 +0000 UTC",
		},
	} {
		for _, text := range texts {
			fromCSV, csvErr := cellOf[time.Time](text)
			fromJSON, jsonErr := decode[time.Time](strconv.Quote(text))
			if !fromCSV.Equal(want) || !fromJSON.Equal(want) {
				t.Errorf("%q: CSV %v, %v; JSON %v, %v", text, fromCSV, csvErr, fromJSON, jsonErr)
			}
		}
	}
	checkCells[time.Time](t, nil, map[string]string{
		"01/02/2024": "format.DayFirst", "45323": "is a number", "25/03/24": "four-digit year",
		"2024-02-30": "not a calendar date", "2024-03-25 18:05 EST": "unknown time of day or zone",
	})
	checkCells[time.Time](t, map[string]string{"01/02/2024": "2024-02-01 00:00:00 +0000 UTC"}, map[string]string{"3/25/2024": "not a calendar date"}, format.DayFirst())
	checkCells[time.Time](t, map[string]string{
		"01/02/2024":           "2024-01-02 00:00:00 +0100 X",
		"2024-01-02 03:04:05":  "2024-01-02 03:04:05 +0100 X",
		"2024-01-02T03:04:05Z": "2024-01-02 03:04:05 +0000 UTC",
	}, nil, format.MonthFirst(), format.TimeZone(time.FixedZone("X", 3600)))
}
