package format

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A spelling says how a file writes numbers and dates.
type spelling struct {
	decimal, thousands   rune // 0 for a point and for none
	dayFirst, monthFirst bool
	zone                 *time.Location // nil for UTC
}

const digits = "0123456789"

// floatDigits is how many digits of a number survive in a float, and so in a spreadsheet.
const floatDigits = 15

var (
	// Other zone names are ambiguous, and time.Parse would take them all for UTC.
	utcNames = strings.NewReplacer("+0000UTC", "Z", "UTC", "Z", "GMT", "Z")

	decimalNumber = regexp.MustCompile(`^[-+]?(\d{1,40})(?:\.(\d{0,40}))?([eE][-+]?\d{1,2})?$`)
	groupedNumber = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}(_\d{3})+(\.\d*)?$`)
	numericDate   = regexp.MustCompile(`^(\d{1,2})([-/.])(\d{1,2})[-/.](\d{4})\b`)
	timeOfDay     = regexp.MustCompile(`(?:T|,? +)(\d{1,2}:\d\d.*)$`)
)

func isNumber(v reflect.Value) bool { return v.CanInt() || v.CanUint() || v.CanFloat() }

// setNumber parses text into v, an integer or a float.
func (s spelling) setNumber(v reflect.Value, text string) error {
	plain, ok := s.plainNumber(text)
	if ok && setPlainNumber(v, plain) == nil {
		return nil
	}
	parts := decimalNumber.FindStringSubmatch(plain)
	switch {
	case !ok:
		return errors.New("does not use the separators given to format.Numbers")
	case parts == nil && strings.ContainsAny(text, ", '\u00a0\u202f") && strings.Trim(text, "+-0123456789., '\u00a0\u202f") == "":
		return errors.New("has a decimal comma or a thousands separator (for CSV, name them with format.Numbers)")
	case parts == nil:
		return errors.New("is not a plain number")
	case v.CanFloat():
		return fmt.Errorf("does not fit in %v", v.Kind())
	}
	// A whole number may be spelt 12.0 or 1.2e1. A float would round a large one.
	exact, _ := new(big.Rat).SetString(plain)
	whole := exact.Num().String()
	length := len(strings.TrimPrefix(whole, "-"))
	switch {
	case s.decimal == 0 && pointMayGroup(plain):
		return errPoint
	case !exact.IsInt():
		return errors.New("is not a whole number")
	case setPlainNumber(v, whole) != nil:
		return fmt.Errorf("does not fit in %v", v.Kind())
	case length > floatDigits, length > 11 && length > len(parts[1])+len(parts[2]):
		return errors.New("may have lost digits, as when a spreadsheet shortens a long id (export it with every digit)")
	}
	return nil
}

var errPoint = errors.New("has a point that may separate thousands (for CSV, say what it means with format.Numbers)")

// pointMayGroup reports whether text, like 1.234, could be a whole number too.
func pointMayGroup(text string) bool {
	n := len(text)
	return n > 4 && text[n-4] == '.' && groupedNumber.MatchString(text[:n-4]+"_"+text[n-3:])
}

// plainNumber respells text with a decimal point and no thousands separators.
func (s spelling) plainNumber(text string) (plain string, ok bool) {
	if s.decimal == 0 {
		return strings.Replace(text, "−", "-", 1), true
	}
	plain = strings.Map(func(r rune) rune {
		switch {
		case r == s.decimal:
			return '.'
		case r == s.thousands, s.thousands == ' ' && (r == '\u00a0' || r == '\u202f'):
			return '_'
		case r == '−':
			return '-'
		case r == '.' || r == '_':
			return ','
		}
		return r
	}, text)
	if groupedNumber.MatchString(plain) {
		plain = strings.ReplaceAll(plain, "_", "")
	}
	return plain, !strings.ContainsAny(plain, "_,")
}

func setPlainNumber(v reflect.Value, text string) error {
	switch {
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
		return err
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(n)
		return err
	case strings.ContainsAny(text, "_xX"): // Go's own spellings, which ParseFloat takes
		return strconv.ErrSyntax
	}
	n, err := strconv.ParseFloat(text, v.Type().Bits())
	v.SetFloat(n)
	return err
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "1":
		return true, nil
	case "false", "f", "no", "n", "0":
		return false, nil
	}
	return false, errors.New("is neither true nor false")
}

func (s spelling) parseTime(text string) (time.Time, error) {
	zone := cmp.Or(s.zone, time.UTC)
	// The spellings that programs write skip the search below.
	layout := time.RFC3339
	if len(text) == len(time.DateOnly) {
		layout = time.DateOnly
	} else if len(text) > len(time.DateOnly) && text[len(time.DateOnly)] == ' ' {
		layout = time.DateTime
	}
	if t, err := time.ParseInLocation(layout, text, zone); err == nil {
		return t, nil
	}
	text, err := s.yearFirst(strings.ToUpper(text))
	if err != nil {
		return time.Time{}, err
	}
	date, clock := text, "0:00"
	if at := timeOfDay.FindStringSubmatchIndex(text); at != nil {
		date, clock = text[:at[0]], strings.Join(strings.Fields(text[at[2]:]), "")
	}
	clock = utcNames.Replace(clock)
	for _, dateLayout := range []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2-Jan-2006", "2 January 2006",
		"Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "January 2 2006", "Mon, 2 Jan 2006",
	} {
		if _, err := time.Parse(dateLayout, date); err != nil {
			continue
		}
		for _, offsetLayout := range []string{"", "Z07:00", "Z0700", "Z07"} {
			for _, clockLayout := range []string{"15:04", "15:04:05", "3:04PM", "3:04:05PM"} {
				if t, err := time.ParseInLocation(dateLayout+" "+clockLayout+offsetLayout, date+" "+clock, zone); err == nil {
					return t, nil
				}
			}
		}
		return time.Time{}, errors.New("has an unknown time of day or zone (write it like 15:04:05+01:00)")
	}
	if decimalNumber.MatchString(text) {
		return time.Time{}, errors.New("is a number, not a date: it could count days, seconds or milliseconds (export it as a date, or read it into a number)")
	}
	return time.Time{}, errors.New("is not a calendar date with a four-digit year (write it like 2006-01-02 or 2006-01-02T15:04:05Z)")
}

// yearFirst respells a leading date like 31/01/2024 as 2024-01-31.
func (s spelling) yearFirst(text string) (string, error) {
	parts := numericDate.FindStringSubmatch(text)
	if parts == nil {
		return text, nil
	}
	day, _ := strconv.Atoi(parts[1])
	month, _ := strconv.Atoi(parts[3])
	switch {
	case s.dayFirst:
	case s.monthFirst:
		day, month = month, day
	case parts[2] == ".", day > 12, day == month:
	case month > 12:
		day, month = month, day
	default:
		return "", errors.New("could have the day or the month first (for CSV, say which with format.DayFirst or format.MonthFirst)")
	}
	return fmt.Sprintf("%s-%d-%d%s", parts[4], month, day, text[len(parts[0]):]), nil
}
