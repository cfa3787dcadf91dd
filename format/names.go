package format

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const optionalHint = "if it is optional, make the field a pointer or tag it omitempty"

// indexByName maps each field's folded name to its place.
func indexByName(fields []field, fold func(string) string) (map[string]int, error) {
	places := make(map[string]int)
	for i, f := range fields {
		if j, taken := places[fold(f.name)]; taken {
			return nil, fmt.Errorf("the names %q and %q differ too little to tell apart (rename one with a tag)", fields[j].name, f.name)
		}
		places[fold(f.name)] = i
	}
	return places, nil
}

// foldColumn makes "Order ID" like "order_id" too.
func foldColumn(name string) string {
	return foldKey(strings.Join(strings.Fields(strings.TrimPrefix(name, byteOrderMark)), ""))
}

func foldKey(name string) string { return string(appendFolded(nil, []byte(name))) }

// appendFolded makes "order_id" and "OrderId" alike. It must agree with the
// JSON library, or a key that the library ignored would count as present.
func appendFolded(dst, name []byte) []byte {
	for len(name) > 0 {
		r, size := utf8.DecodeRune(name)
		name = name[size:]
		switch {
		case r == '_' || r == '-':
			continue
		case 'a' <= r && r <= 'z':
			r -= 'a' - 'A'
		case r >= utf8.RuneSelf:
			for unicode.SimpleFold(r) > r {
				r = unicode.SimpleFold(r)
			}
			r = unicode.SimpleFold(r) // from the last of its cases round to the first
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}

// misspells reports whether one slip of the hand turns want into got, both
// folded. Short names (id, ip), short words (date, rate) and numbered names
// (line1, line2) are that close on purpose, so they do not count.
func misspells(got []byte, want string) bool {
	if len(want) < 4 || len(got) < len(want)-1 || len(got) > len(want)+1 {
		return false
	}
	long := len(want) >= 6
	for len(got) > 0 && len(want) > 0 && got[0] == want[0] {
		got, want = got[1:], want[1:]
	}
	for len(got) > 0 && len(want) > 0 && got[len(got)-1] == want[len(want)-1] {
		got, want = got[:len(got)-1], want[:len(want)-1]
	}
	switch {
	case len(got) > 2, bytes.ContainsAny(got, digits), strings.ContainsAny(want, digits):
		return false
	case len(got) == 2 && len(want) == 2:
		return got[0] == want[1] && got[1] == want[0]
	case len(got) == 1 && len(want) == 1:
		return long
	}
	return len(got)+len(want) == 1
}

func misspelling(got, want string) string {
	return fmt.Sprintf("has %q, which looks like a misspelling of %q (correct one of them; if they are different things, add a field for it)", got, want)
}
