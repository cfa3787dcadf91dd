//go:build integration

package testserver

import (
	"net"
	"strconv"
	"testing"
)

const (
	loopback = "127.0.0.1"

	// Ports lie below the range that the system hands out by itself, so a
	// stopped server finds its own free again.
	firstPort, lastPort = 21000, 32000
	blockSize           = 10
)

// reservePorts returns blockSize-1 free ports. Listening on the block's first
// port keeps other test processes out of it until the test ends.
func reservePorts(t testing.TB) []string {
	t.Helper()
	for base := firstPort; base < lastPort; base += blockSize {
		guard, err := listen(strconv.Itoa(base))
		if err != nil {
			continue
		}
		var ports []string
		for i := 1; i < blockSize; i++ {
			port := strconv.Itoa(base + i)
			if l, err := listen(port); err == nil && l.Close() == nil {
				ports = append(ports, port)
			}
		}
		if len(ports) == blockSize-1 {
			t.Cleanup(func() { guard.Close() })
			return ports
		}
		guard.Close()
	}
	t.Fatalf("no %d ports in a row are free between %d and %d", blockSize, firstPort, lastPort)
	return nil
}

func listen(port string) (net.Listener, error) { return net.Listen("tcp", address(port)) }

func address(port string) string { return net.JoinHostPort(loopback, port) }
