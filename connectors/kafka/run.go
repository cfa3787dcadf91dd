package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Facts of the record batch's layout.
const (
	batchLengthAt, batchLengthEnd = 8, 12
	batchMagic                    = 2
	controlBatch                  = 1 << 5
	transactionalBatch            = 1 << 4
)

// A run is the batches that one fetch brought from a partition. They stay
// compressed until their turn, so a partition that waits holds little memory.
type run struct {
	answer
	whole      []batch
	from, next int64 // the offsets that it covers
	epoch      int32 // of its last batch
}

type batch struct {
	header kmsg.RecordBatch
	raw    []byte
}

func newRun(got answer, from int64, epoch int32) (*run, error) {
	r := &run{answer: got, from: from, next: from, epoch: epoch}
	for data := got.batches; len(data) > batchLengthEnd; {
		size := batchLengthEnd + int64(binary.BigEndian.Uint32(data[batchLengthAt:]))
		if size > int64(len(data)) {
			break // the broker cuts the last one at the size limit
		}
		b := batch{raw: data[:size]}
		if err := b.header.ReadFrom(b.raw); err != nil || b.header.Magic != batchMagic {
			return nil, refusal("a batch is damaged, or in a format from before Kafka 0.11 (start from a later offset)")
		}
		if end := b.header.FirstOffset + int64(b.header.LastOffsetDelta) + 1; end > r.next {
			r.whole, r.next, r.epoch = append(r.whole, b), end, b.header.PartitionLeaderEpoch
		}
		data = data[size:]
	}
	return r, nil
}

// each visits the run's records, control records included, leaving out those of
// aborted transactions. A record is valid only during its visit.
func (r *run) each(c *cursor, visit func(*kgo.Record) error) error {
	scratch := c.fetcher.newScratch()
	defer scratch.release()
	options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: r.from, Topic: c.partition.topic, Pools: []kgo.Pool{scratch}}
	for _, b := range r.whole {
		parsed, next := kgo.ProcessFetchPartition(options, &kmsg.FetchResponseTopicPartition{Partition: c.partition.index, RecordBatches: b.raw}, scratch, nil)
		switch {
		case errors.Is(parsed.Err, kgo.ErrMaxDecompress):
			return refusal("read %v: %w (raise kgo.MaxDecompressBatchBytes in the cluster's options)", c.partition, parsed.Err)
		case parsed.Err == nil && next <= b.header.FirstOffset+int64(b.header.LastOffsetDelta):
			parsed.Err = errors.New("it holds fewer records than it says")
			fallthrough
		case parsed.Err != nil:
			return fmt.Errorf("read %v: the batch at offset %d is damaged: %w", c.partition, b.header.FirstOffset, parsed.Err)
		case r.isAborted(&b.header):
			continue
		}
		for _, record := range parsed.Records {
			if err := visit(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// isAborted must see every batch, in order: an aborted transaction lasts from its
// first offset to its producer's next control batch.
func (r *run) isAborted(b *kmsg.RecordBatch) bool {
	covers := func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		return t.ProducerID == b.ProducerID && t.FirstOffset <= b.FirstOffset
	}
	if b.Attributes&controlBatch != 0 {
		r.aborted = slices.DeleteFunc(r.aborted, covers)
		return false
	}
	return b.Attributes&transactionalBatch != 0 && slices.ContainsFunc(r.aborted, covers)
}
