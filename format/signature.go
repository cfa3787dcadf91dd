package format

import (
	"errors"
	"strings"
)

// signatureSize is how many of a file's first bytes checkSignature needs.
const signatureSize = 10

// checkSignature refuses the kinds of file that get mistaken for text, which
// Lines would otherwise read as garbage.
func checkSignature(head string) error {
	starts := func(signature string) bool { return strings.HasPrefix(head, signature) }
	switch {
	case starts("PK\x03\x04"), starts("\xd0\xcf\x11\xe0"):
		return errors.New("it is a zip archive or a workbook, not text (unpack it, or save it as CSV)")
	case starts("\x1f\x8b\x08"), starts("\x28\xb5\x2f\xfd"):
		return errors.New("it is compressed (end its name in .gz for gzip or .zst for zstd)")
	case starts("\xfd7zXZ"), starts("\x04\x22\x4d\x18"), starts("BZh") && strings.HasSuffix(head, "1AY&SY"):
		return errors.New("it is compressed with xz, lz4 or bzip2 (unpack it, or use gzip or zstd)")
	case starts("PAR1\x15"), starts("Obj\x01"):
		return errors.New("it is Parquet or Avro, not text (export it as JSON Lines or CSV)")
	case starts("\xff\xfe\x00\x00"), starts("\x00\x00\xfe\xff"):
		return errors.New("it is UTF-32 (save it as UTF-8)")
	}
	return nil
}
