package format_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir-stream/weir/format"
)

var compressions = []format.Compression{format.Gzip, format.Zstd}

func TestJoinedSegmentsMakeOneFile(t *testing.T) {
	for _, c := range compressions {
		content := compress(t, c, "a\nb") + compress(t, c, "") + compress(t, c, "c\nd\n")
		wantRecords(t, read(format.Lines(), fileOf("F.TXT"+strings.ToUpper(string(c)), content)), "a", "bc", "d")
		wantRecords(t, read(format.Lines(), fileOf("empty"+string(c), "")))
	}
	_, err := format.Compression(".xz").NewWriter(nil)
	wantError(t, err, "unknown compression")
}

func TestCutCompressedFileIsAnErrorUnlessFollowed(t *testing.T) {
	for _, c := range compressions {
		first := compress(t, c, "one\ntw")
		whole := first + compress(t, c, "o\nthree\n")
		for n := 1; n < len(whole); n++ {
			file := fileOf("f"+string(c), whole[:n])
			if n != len(first) {
				wantError(t, read(format.Lines(), file).err, "cut short")
			}
			file.Follow = true
			got := read(format.Lines(), file)
			if got.err != nil || !slices.Equal(got.records, []string{"one", "two", "three"}[:len(got.records)]) {
				t.Errorf("following %d bytes of %s: %q, %v", n, c, got.records, got.err)
			}
		}
	}
}

func TestDamagedCompressedFileIsAnError(t *testing.T) {
	for _, c := range compressions {
		damaged := []byte(compress(t, c, "one\ntwo\n"))
		damaged[len(damaged)-1] ^= 1
		for _, content := range []string{string(damaged), "plain text, despite its name\n"} {
			wantError(t, read(format.Lines(), fileOf("f"+string(c), content)).err, "decompress as "+string(c))
		}
	}
}
