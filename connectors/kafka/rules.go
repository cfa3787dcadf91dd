package kafka

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// maxMessageBytes caps a topic's own limit, to fit the producer's buffer.
	maxMessageBytes = 32 << 20
	// batchOverhead is at most what a batch of one message takes beyond its frame.
	batchOverhead = 96
)

// rules are what a topic demands of a message. A writer applies them, because
// once a checkpoint holds a message that the broker refuses, no fix to the job can remove it.
type rules struct {
	topic              string
	maxBytes           int
	compacted, expires bool
}

// rulesOf assumes franz-go's limits for a topic whose settings the client may not see.
func (c *client) rulesOf(ctx context.Context, topic string) (rules, error) {
	r := rules{topic: topic, maxBytes: int(c.OptValue(kgo.ProducerBatchMaxBytes).(int32))}
	topics, err := c.topics(ctx, topic)
	if err != nil {
		return r, err
	} else if !topics.Has(topic) {
		return r, noSuchTopic(topic)
	}
	described, err := c.admin.DescribeTopicConfigs(ctx, topic)
	if err == nil && len(described) > 0 {
		err = described[0].Err
	}
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return r, nil
	} else if err != nil {
		return r, fmt.Errorf("get the settings of topic %q: %w", topic, err)
	}
	for _, resource := range described {
		for _, setting := range resource.Configs {
			switch value := setting.MaybeValue(); setting.Key {
			case "cleanup.policy":
				r.compacted, r.expires = strings.Contains(value, "compact"), strings.Contains(value, "delete")
			case "max.message.bytes":
				if n, err := strconv.Atoi(value); err == nil {
					r.maxBytes = min(n, maxMessageBytes)
				}
			}
		}
	}
	return r, nil
}

func (r *rules) check(d *draft, frameSize int) error {
	switch {
	case frameSize+batchOverhead > r.maxBytes:
		return refusal("a message of %d bytes is over the limit of %d for topic %q (make it smaller, or raise the topic's max.message.bytes, up to 32 MiB)", frameSize+batchOverhead, r.maxBytes, r.topic)
	case r.compacted && !d.keyed:
		return refusal("a message has no key, and topic %q is compacted (give every message a key)", r.topic)
	case !d.time.IsZero() && d.time.UnixMilli() < 0:
		return refusal("a message's time is %v, and Kafka keeps none before 1970 (put it in the value instead)", d.time)
	}
	return nil
}
