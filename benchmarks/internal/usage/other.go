//go:build !unix

package usage

import (
	"os"
	"time"
)

func CPU() time.Duration            { return 0 }
func Peak() int64                   { return 0 }
func PeakOf(*os.ProcessState) int64 { return 0 }
