package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
)

// checkApart refuses to write where --input reads, since a job that resumed
// would take its own files for new input. sample is the name of such a file.
func checkApart(input string, flags *pflag.FlagSet, sample string) error {
	for _, name := range []string{"output", "checkpoints", "state-dir", "late", "bad-records"} {
		written := flags.Lookup(name).Value.String()
		if written != "" && written != "stop" && written != "drop" && reaches(input, within(written, sample)) {
			return fmt.Errorf("--input takes in the files of --%s (put that elsewhere, or start its name with _)", name)
		}
	}
	return nil
}

// reaches reports whether input names file, or a folder above it with no hidden name between them.
func reaches(input, file string) bool {
	input, file = canonical(input), canonical(file)
	for {
		name := filepath.Base(file)
		hidden := name[0] == '.' || name[0] == '_'
		if matched, _ := filepath.Match(input, file); input == file || matched && !hidden {
			return true
		}
		if hidden || filepath.Dir(file) == file {
			return false
		}
		file = filepath.Dir(file)
	}
}

// canonical spells alike the paths of one place, and likewise its URLs.
func canonical(location string) string {
	place, _ := cutParameters(location)
	if strings.Contains(place, "://") {
		return filepath.Clean(strings.TrimPrefix(place, "file://"))
	}
	if abs, err := filepath.Abs(place); err == nil {
		return abs
	}
	return place
}
