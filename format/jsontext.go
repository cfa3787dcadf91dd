package format

import (
	"bytes"
	"fmt"

	"github.com/goccy/go-json/jsontext"
)

// jsonText finds its way through JSON by offsets, without checking syntax. On
// invalid text its answers mean nothing, but it always moves forward.
type jsonText []byte

func (t jsonText) at(i int) byte {
	if uint(i) < uint(len(t)) {
		return t[i]
	}
	return 0
}

func (t jsonText) hasAt(i int, s string) bool {
	return len(t)-i >= len(s) && string(t[i:i+len(s)]) == s
}

// more reports whether an array or object goes on at i.
func (t jsonText) more(i int) bool { return i < len(t) && t[i] != '}' && t[i] != ']' }

// skipGlue passes what stands between values.
func (t jsonText) skipGlue(i int) int {
	for i < len(t) && (t[i] == ',' || t[i] == ':' || t[i] <= ' ') {
		i++
	}
	return i
}

func (t jsonText) skipString(i int) int {
	for {
		n := bytes.IndexByte(t[i+1:], '"')
		if n < 0 {
			return len(t)
		}
		i += 1 + n
		backslashes := 0
		for t.at(i-1-backslashes) == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i + 1
		}
	}
}

func (t jsonText) skipValue(i int) int {
	switch t.at(i) {
	case '"':
		return t.skipString(i)
	case '{', '[':
		return t.skipNested(i)
	case 0:
		return i
	}
	// Only spaces and closing brackets can stand between a number and the next comma.
	if n := bytes.IndexByte(t[i:min(i+32, len(t))], ','); n > 0 && '0' <= t[i+n-1] && t[i+n-1] <= '9' {
		return i + n
	}
	for i < len(t) && t[i] != ',' && t[i] != '}' && t[i] != ']' {
		i++
	}
	return i
}

func (t jsonText) skipNested(i int) int {
	for depth := 0; i < len(t); i++ {
		switch t[i] {
		case '"':
			i = t.skipString(i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return i
}

// key returns the text of the string that starts at i.
func (t jsonText) key(i int) []byte {
	quoted := t[i:t.skipString(i)]
	if len(quoted) >= 2 && bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	key, _ := jsontext.AppendUnquote(nil, []byte(quoted)) // the library reports a bad one
	return key
}

func (t jsonText) listKeys(starts []int) string {
	var keys [][]byte
	for _, i := range starts[:min(len(starts), 8)] {
		keys = append(keys, t.key(i))
	}
	return fmt.Sprintf("%.40q", keys)
}
