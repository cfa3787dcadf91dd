//go:build !unix

package buffer

func mapZeroes(n int) ([]byte, error) { return make([]byte, n), nil }
func unmap([]byte)                    {}
func discard([]byte)                  {}
