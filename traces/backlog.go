package traces

import (
	"time"

	"go.opentelemetry.io/otel/trace"
)

const (
	recordBatchSize = 512 // most record spans in one call of Report
	// recordLinger is how long a batch that is not full waits for more.
	recordLinger = 200 * time.Millisecond
	// Above backlogFull waiting spans no new trace is taken. The room up to
	// backlogLimit is for the traces that were, so that they stay whole.
	backlogFull, backlogLimit = 40 * recordBatchSize, 64 * recordBatchSize
	// The verdict on a trace lasts for one to two generations. One also ends with
	// time, since any number of records may continue one outside trace.
	generationSize, generationAge = 1 << 14, time.Minute
)

// A backlog holds the spans of traced records that wait for one reporter.
type backlog struct {
	batches [][]Span
	size    int

	verdicts, earlier map[trace.TraceID]bool
	generationStart   time.Time
}

// admits reports whether there is room for a span of this trace.
func (b *backlog) admits(id trace.TraceID, now time.Time) bool {
	if b.verdicts == nil || len(b.verdicts) >= generationSize || now.Sub(b.generationStart) > generationAge {
		b.verdicts, b.earlier, b.generationStart = make(map[trace.TraceID]bool, len(b.verdicts)), b.verdicts, now
	}
	taken, known := b.verdicts[id]
	if !known {
		taken, known = b.earlier[id]
	}
	if !known {
		taken = b.size < backlogFull
		b.verdicts[id] = taken
	}
	return taken && b.size < backlogLimit
}

// push reports whether s is the first span to wait, or completes a batch.
func (b *backlog) push(s Span) (news bool) {
	if b.size%recordBatchSize == 0 {
		b.batches = append(b.batches, nil)
	}
	last := &b.batches[len(b.batches)-1]
	if len(*last) == cap(*last) && len(*last) >= recordBatchSize/16 { // a busy job: skip the doublings
		*last = append(make([]Span, 0, recordBatchSize), *last...)
	}
	*last = append(*last, s)
	b.size++
	return b.size == 1 || b.size == recordBatchSize
}

func (b *backlog) pop() []Span {
	batch := b.batches[0]
	b.batches[0] = nil
	b.batches, b.size = b.batches[1:], b.size-len(batch)
	return batch
}
