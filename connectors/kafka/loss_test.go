package kafka_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir/connectors/kafka"
	"github.com/weir-stream/weir/runtime"
)

// losses are ways to take messages from a job that has read 0 to 4 of a topic's one partition.
var losses = []struct {
	name, says string
	happen     func(o *outsider, topic string)
	left       []int
}{
	{"retention", "offsets 5 to 7 were deleted before they were read", func(o *outsider, topic string) {
		o.fill(topic, 1, span(5, 10))
		o.expire(topic, 0, 8)
	}, []int{8, 9}},
	{"recreated", "offsets from 5 on were not read, and the topic was deleted and created again", func(o *outsider, topic string) {
		o.delete(topic)
		o.create(topic, 1)
		o.fill(topic, 1, span(10, 20)) // so the saved offset is in range again
	}, span(10, 20)},
	{"deleted", "offsets from 5 on were not read, and the topic was deleted", (*outsider).delete, nil},
}

func TestALossWhileStoppedRefusesTheStart(t *testing.T) {
	t.Parallel()
	testLossWhileStopped(t, newFake(t).outsider)
}

func testLossWhileStopped(t *testing.T, o *outsider) {
	cluster := o.Cluster
	cluster.Patience = time.Second
	for _, loss := range losses {
		topic, location := "lost-"+loss.name, t.TempDir()
		o.create(topic, 1)
		o.fill(topic, 1, span(0, 5))
		var got []int
		start(t, reading(location, kafka.Source(o.Cluster, topic, numbers), &got)).await(5).stop()
		loss.happen(o, topic)
		refused := reading(location, kafka.Source(o.Cluster, topic, numbers), &got)
		wantError(t, refused.Run(t.Context()), kafka.ErrLost, `topic "`+topic+`" partition 0`, loss.says, "kafka.SkipLost")

		reports := make(chan error, 10)
		job := start(t, reading(location, kafka.Source(cluster, topic, numbers, kafka.SkipLost(func(err error) { reports <- err })), &got, patient))
		eventually(t, "the loss is reported", func() bool { return len(reports) > 0 })
		wantError(t, <-reports, kafka.ErrLost, loss.says)
		job.await(len(loss.left)).stop()
		wantOnce(t, got, append(span(0, 5), loss.left...))
	}
}

func TestALossWhileRunningEndsTheJob(t *testing.T) {
	t.Parallel()
	for _, loss := range losses {
		t.Run(loss.name, func(t *testing.T) {
			t.Parallel()
			f := newFake(t)
			f.create("in", 1)
			f.fill("in", 1, span(0, 5))
			f.Patience = 400 * time.Millisecond
			job := start(t, reading(t.TempDir(), kafka.Source(f.Cluster, "in", numbers), new([]int), patient)).await(5)
			check(t, job.Checkpoint(t.Context()))
			resume := f.stall(kmsg.Fetch, nil)
			<-resume.reached
			loss.happen(f.outsider, "in")
			resume.release()
			wantError(t, job.wait(), kafka.ErrLost, loss.says)
		})
	}
}

// A leader that was out of date is elected, and the log grows past the job's offset again.
func TestATruncatedLogIsNoticed(t *testing.T) {
	t.Parallel()
	f := newFake(t)
	f.create("in", 1)
	f.fill("in", 1, span(0, 5))
	location, source := t.TempDir(), kafka.Source(f.Cluster, "in", numbers)
	start(t, reading(location, source, new([]int))).await(5).stop()
	check(t, f.brokers.MoveTopicPartition("in", 0, (f.brokers.LeaderFor("in", 0)+1)%3))
	f.brokers.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(req kmsg.Request) (kmsg.Response, error, bool) {
		resp := req.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		resp.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "in", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 3}}}}
		return resp, nil, true
	})
	wantError(t, start(t, reading(location, source, new([]int))).wait(), kafka.ErrLost, "dropped offsets 3 to 4")
}

func TestAChangedSourceNeverDropsAPositionInSilence(t *testing.T) {
	t.Parallel()
	f := newFake(t, kfake.SeedTopics(1, "a", "b"))
	f.fill("a", 1, []int{0})
	f.fill("b", 1, []int{1})
	var got []int
	location := t.TempDir()
	run := func(topics string, options ...kafka.SourceOption) *running {
		return start(t, reading(location, kafka.Source(f.Cluster, topics, numbers, options...), &got))
	}
	run("a").await(1).stop()
	run("a,b", kafka.StartAtLatest()).await(1).stop()
	wantError(t, run("b").wait(), kafka.ErrLost, `topic "a"`, "no longer names")

	reported, report := context.WithCancelCause(t.Context())
	job := run("b", kafka.SkipLost(report))
	<-reported.Done()
	f.fill("b", 1, []int{2})
	check(t, job.await(1).Settle(t.Context()))
	job.stop()
	wantError(t, run("a,b").wait(), nil, `topic "a" partition 0 has ended at offset 1`)

	f.fill("b", 1, []int{3})
	check(t, run("b", kafka.Bounded()).wait())
	wantOnce(t, got, span(0, 4))
}

func TestARefusedStartLeavesTheRunningJobAlone(t *testing.T) {
	t.Parallel()
	f := newFake(t, kfake.SeedTopics(1, "in", "out"))
	location := t.TempDir()
	job := start(t, f.copying(location, kafka.Sink(f.Cluster, "out", numbers)))
	inits := f.brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Observe: true, Count: -1})
	wantError(t, f.copying(location, kafka.Sink(f.Cluster, "typo", numbers)).Run(t.Context()), nil, `topic "typo" does not exist`)
	denied := f.brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	err := f.copying(location, kafka.Sink(f.Cluster, "out", numbers)).Run(t.Context())
	if denied.Remove(); !errors.Is(err, kerr.TopicAuthorizationFailed) || inits.Hits() > 0 {
		t.Errorf("error is %v, after %d producers were initialised", err, inits.Hits())
	}
	f.fill("in", 1, span(0, 3))
	job.await(3).stop()
	wantOnce(t, f.numbers("out"), span(0, 3))
}

// patient restarts after an outage, and after nothing else.
var patient = runtime.Restarts(runtime.FixedDelay(0, 0))
