package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/weir-stream/weir/runtime"
)

// A level names one or more levels of a record's folder, by its key or else by its time.
type level struct {
	key    any // a func(T) string
	layout string
}

// FolderByKey puts each record in a folder named after its key. Any key makes
// one visible folder inside the output: other characters than letters, digits
// and -_.=@+, are written as %XX. Several folder options nest in their order.
func FolderByKey[T any](key func(T) string) SinkOption {
	return func(c *sinkConfig) { c.levels = append(c.levels, level{key: key}) }
}

// FolderByTime puts each record in a folder named after its event time in UTC,
// with a layout of package time such as "2006-01-02/15".
func FolderByTime(layout string) SinkOption {
	return func(c *sinkConfig) { c.levels = append(c.levels, level{layout: layout}) }
}

func checkLevels[T any](levels []level) error {
	for _, l := range levels {
		if l.key != nil {
			if key, _ := l.key.(func(T) string); key == nil {
				return fmt.Errorf("files.FolderByKey needs a function of the sink's records (pass a func(%v) string)", reflect.TypeFor[T]())
			}
			continue
		}
		sample := time.Time{}.Format(l.layout)
		if _, err := filepath.Localize(sample); err != nil || sample == l.layout || slices.ContainsFunc(strings.Split(sample, "/"), hidden) {
			return fmt.Errorf("files.FolderByTime: layout %q does not name visible folders inside the output by time (use one like \"2006-01-02/15\")", l.layout)
		}
	}
	return nil
}

// folderFunc returns a function that appends a record's folder, with a slash after each level.
func folderFunc[T any](levels []level, s *runtime.SinkSubtask) func([]byte, T) ([]byte, error) {
	type namer struct {
		key    func(T) string
		layout string
		second int64 // for which name was made
		name   []byte
	}
	namers := make([]namer, len(levels))
	for i, l := range levels {
		namers[i].key, _ = l.key.(func(T) string)
		namers[i].layout = l.layout
	}
	return func(dst []byte, v T) ([]byte, error) {
		for i := range namers {
			n := &namers[i]
			if n.key != nil {
				dst = append(appendKey(dst, n.key(v)), '/')
				continue
			}
			at := s.Time()
			if at == runtime.Beginning || at == runtime.End {
				return dst, errors.New("files.FolderByTime needs its event time, and it has none (give the source a runtime.EventTime, or use files.FolderByKey)")
			}
			if second := time.UnixMilli(at).Unix(); n.name == nil || second != n.second {
				n.second, n.name = second, time.Unix(second, 0).UTC().AppendFormat(n.name[:0], n.layout)
			}
			dst = append(append(dst, n.name...), '/')
		}
		return dst, nil
	}
}

// maxKeyName keeps a folder's name well within what file systems and buckets allow.
const maxKeyName = 160

// appendKey appends a name that only this key has, and that is one visible
// folder on every system.
func appendKey(dst []byte, key string) []byte {
	if key == "" {
		return append(dst, '%')
	}
	start := len(dst)
	for i := 0; i < len(key); {
		r, size := utf8.DecodeRuneInString(key[i:])
		if len(dst)-start > maxKeyName {
			sum := sha256.Sum256([]byte(key))
			return fmt.Appendf(dst, "~%x", sum[:16])
		}
		plain := unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_.=@+,", r)
		switch {
		case i == 0 && (hidden(key) || isDevice(key)),
			r == '.' && i == len(key)-1,          // Windows drops it
			r == '_' && i > 0 && key[i-1] == '_': // cloud drivers escape with __0x
			plain = false
		}
		if plain {
			dst = append(dst, key[i:i+size]...)
		} else {
			for _, b := range []byte(key[i : i+size]) {
				dst = append(dst, '%', hexDigits[b>>4], hexDigits[b&15])
			}
		}
		i += size
	}
	return dst
}

const hexDigits = "0123456789ABCDEF"

// isDevice reports whether Windows takes the name for a device.
func isDevice(name string) bool {
	name, _, _ = strings.Cut(name, ".")
	is := func(device string) bool { return strings.EqualFold(name[:3], device) }
	switch len(name) {
	case 3:
		return is("con") || is("prn") || is("aux") || is("nul")
	case 4:
		return unicode.IsDigit(rune(name[3])) && (is("com") || is("lpt"))
	}
	return false
}
