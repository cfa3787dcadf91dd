// Package files reads and writes files, in a folder or a cloud bucket.
//
// [Source] and [Sink] are exactly once through any crash, stop or change of
// parallelism. A mistake in their arguments refuses the job's start. Each value
// that they return serves one step of one running job.
//
// A bucket's URL needs its connector imported, such as connectors/s3.
package files

import (
	"strings"
	"time"
)

// requestTimeout bounds a small request, which some cloud clients would retry for ever.
const requestTimeout = time.Minute

// parallelRequests is how many files are checked or published at a time.
const parallelRequests = 8

// hidden reports whether a name is one that holds no data, by the convention
// that sources and sinks share.
func hidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") }
