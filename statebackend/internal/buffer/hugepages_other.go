//go:build unix && !linux

package buffer

func preferHugePages([]byte) {}
