package kafka

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir-stream/weir/runtime"
)

const (
	// A transaction takes no more once it has this much, or has used a quarter of its timeout.
	transactionBytes = 32 << 20
	// chunkBytes is how much of a segment is read at a time.
	chunkBytes = 256 << 10
	// abortTimeout bounds a courtesy to consumers, who wait behind an open transaction.
	abortTimeout = time.Second
)

// transact commits some of the segments, from skip bytes into the first, and a marker.
func (pub *publisher) transact(ctx context.Context, segments []runtime.Segment, skip int64) error {
	p := pub.producer
	timeout := p.OptValue(kgo.TransactionTimeout).(time.Duration)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := p.BeginTransaction(); err != nil {
		return fmt.Errorf("begin a transaction: %w", err)
	}
	m, err := pub.fill(ctx, segments, skip, time.Now().Add(timeout/4))
	if err == nil {
		err = pub.seal(ctx, m)
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		if p.AbortBufferedRecords(ctx) == nil {
			_ = p.EndTransaction(ctx, kgo.TryAbort) // or else the id's next holder aborts it
		}
		return err
	}
	if err := p.EndTransaction(ctx, kgo.TryCommit); err != nil {
		return fmt.Errorf("commit a transaction: %w", err)
	}
	pub.marker = &m
	return nil
}

// fill sends frames until the transaction is full, and returns how far it got.
func (pub *publisher) fill(ctx context.Context, segments []runtime.Segment, skip int64, until time.Time) (m marker, err error) {
	room := pub.sink.transactionBytes
	for _, segment := range segments {
		m, skip = marker{segment.Checkpoint, segment.ID, skip}, 0
		chunks, err := openChunks(segment, m.Bytes)
		if err != nil {
			return m, final{err}
		}
		for m.Bytes < segment.Size {
			chunk, err := chunks.next()
			if err != nil {
				return m, final{fmt.Errorf("read segment %s: %w", segment.ID, err)}
			}
			m.Bytes, room = m.Bytes+int64(len(chunk)), room-int64(len(chunk))
			for now := time.Now(); len(chunk) > 0; chunk = chunk[frameSize(chunk):] {
				if err := pub.producer.send(ctx, chunk[:frameSize(chunk)], now); err != nil {
					return m, err
				}
			}
			if room <= 0 || time.Now().After(until) {
				return m, nil
			}
		}
	}
	return m, nil
}

// seal adds the marker, and returns nil only if the transaction is whole.
func (pub *publisher) seal(ctx context.Context, m marker) error {
	p := pub.producer
	value, err := json.Marshal(m)
	if err != nil {
		return final{err}
	}
	p.Produce(ctx, &kgo.Record{Topic: pub.sink.progressTopic, Partition: markerPartition, Key: []byte(pub.id), Value: value}, p.promise)
	if err := p.flush(ctx); err != nil {
		return err
	}
	// This does any initialisation that is due, so that committing does none.
	if _, _, err := p.ProducerID(ctx); err != nil {
		return fmt.Errorf("keep transactional id %q: %w", pub.id, err)
	} else if pub.inits.Load() != pub.verified {
		return errors.New("the producer was initialised again")
	}
	return nil
}

// chunks cuts a segment into pieces that hold whole frames.
type chunks struct {
	from    io.Reader
	unread  int64
	partial []byte
}

func openChunks(segment runtime.Segment, skip int64) (*chunks, error) {
	r, err := segment.Open()
	if err != nil {
		return nil, err
	}
	return &chunks{from: io.NewSectionReader(r, skip, segment.Size-skip), unread: segment.Size - skip}, nil
}

// next returns at least one frame, in memory of its own.
func (c *chunks) next() ([]byte, error) {
	for {
		more := min(int64(max(chunkBytes, frameSize(c.partial)-len(c.partial))), c.unread)
		if more == 0 {
			return nil, runtime.Permanent(errBadFrame)
		}
		data := make([]byte, int64(len(c.partial))+more)
		if _, err := io.ReadFull(c.from, data[copy(data, c.partial):]); err != nil {
			return nil, err
		}
		whole := 0
		for frameSize(data[whole:]) <= len(data)-whole {
			whole += frameSize(data[whole:])
		}
		if c.unread, c.partial = c.unread-more, data[whole:]; whole > 0 {
			return data[:whole], nil
		}
	}
}
