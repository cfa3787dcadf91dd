//go:build unix

package buffer

import "golang.org/x/sys/unix"

func mapZeroes(n int) ([]byte, error) {
	mem, err := unix.Mmap(-1, 0, n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil && n >= slabSize {
		preferHugePages(mem)
	}
	return mem, err
}

// Both fail only for memory that mapZeroes did not return.

func unmap(mem []byte)   { _ = unix.Munmap(mem) }
func discard(mem []byte) { _ = unix.Madvise(mem, unix.MADV_DONTNEED) }
