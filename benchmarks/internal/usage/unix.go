//go:build unix

package usage

import (
	"os"
	"runtime"
	"syscall"
	"time"
)

func own() *syscall.Rusage {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // fails only for a bad argument
	return &u
}

// CPU returns the time that this process has spent on processors.
func CPU() time.Duration {
	u := own()
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

// Peak returns the most bytes that this process has had resident.
func Peak() int64 { return peak(own()) }

// PeakOf is [Peak] for a child that has exited.
func PeakOf(child *os.ProcessState) int64 { return peak(child.SysUsage().(*syscall.Rusage)) }

func peak(u *syscall.Rusage) int64 {
	resident := int64(u.Maxrss) //nolint:unconvert // 32 bits on some systems
	if runtime.GOOS == "darwin" {
		return resident
	}
	return resident << 10
}
