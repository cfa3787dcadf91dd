//go:build unix

package benchmarks

import (
	"runtime"
	"syscall"
	"time"
)

// usage returns the process's CPU time so far, and its peak resident bytes.
func usage() (cpu time.Duration, peak int64) {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // fails only for a bad argument
	unit := int64(1 << 10)
	if runtime.GOOS == "darwin" {
		unit = 1
	}
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), int64(u.Maxrss) * unit //nolint:unconvert // 32 bits on some systems
}
