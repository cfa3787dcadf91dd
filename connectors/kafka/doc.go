// Package kafka reads and writes Kafka topics, exactly once.
//
// [Source] and [Sink] carry plain records. [KeyedSink] adds keys, and
// [MessageSource] and [MessageSink] carry whole messages, with headers, times
// and tombstones.
//
// A source keeps its offsets in the job's checkpoints, reads only committed
// messages, and stops the job if some that it has yet to read are gone. A sink
// stages its output with each checkpoint and publishes it afterwards in short
// transactions, so no outage can make it expire.
//
// Constructors do no I/O; a mistake refuses the job's start. Make one source or
// sink for each step.
package kafka
