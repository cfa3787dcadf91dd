package kafka

import "time"

// A Message is a record with all that Kafka keeps beside it.
type Message[T any] struct {
	// Key chooses the partition, as it does in Kafka's Java client. Messages
	// without one are spread over all partitions.
	Key   []byte
	Value T
	// Tombstone marks a message without a value, which deletes its key from a compacted topic.
	Tombstone bool
	Headers   []Header
	// Time is kept to the millisecond. A sink replaces the zero time with the time of sending.
	Time time.Time

	// Where a source read the message. A sink ignores these.
	Topic     string
	Partition int32
	Offset    int64
}

// A Header is one of a message's named values. Names may repeat.
type Header struct {
	Key   string
	Value []byte
}
