//go:build !unix

package benchmarks

import "time"

// usage is not measured on this system.
func usage() (cpu time.Duration, peak int64) { return 0, 0 }
