package buffer

import "golang.org/x/sys/unix"

// Keys are spread at random, so with small pages most accesses miss the TLB too.
func preferHugePages(mem []byte) { _ = unix.Madvise(mem, unix.MADV_HUGEPAGE) }
