package kafka_test

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir/runtime"
)

// The old process stands still at each kind of request in turn, while its successor publishes.
func TestAProcessThatWakesAfterItsSuccessorPublishesNothing(t *testing.T) {
	t.Parallel()
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.EndTxn, kmsg.InitProducerID} {
		t.Run(key.Name(), func(t *testing.T) {
			t.Parallel()
			f, location := newCopy(t), t.TempDir()
			f.fill("in", 3, span(0, 50))
			old := start(t, f.copying(location, f.out())).await(50)
			at := nth(2)
			if key == kmsg.InitProducerID {
				at = nth(1)
				f.brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, When: nth(2)})
			}
			frozen := f.stall(key, at)
			old.cancel()
			<-frozen.reached
			successor := start(t, f.copying(location, f.out()))
			frozen.release()
			wantError(t, old.wait(), runtime.ErrFenced)
			f.fill("in", 3, span(50, 60))
			successor.await(10).stop()
			wantOnce(t, f.numbers("out"), span(0, 60))
		})
	}
}

func TestOwnershipIsCheckedAfterTheTransactionalIDIsTaken(t *testing.T) {
	t.Parallel()
	f, location := newCopy(t), t.TempDir()
	f.crashWhilePublishing(location)
	frozen := f.stall(kmsg.InitProducerID, nth(1))
	ended := make(chan error, 1)
	ctx, cancel := context.WithTimeout(t.Context(), deadline)
	defer cancel()
	go func() { ended <- f.copying(location, f.out()).Run(ctx) }()
	<-frozen.reached
	// The successor takes the job over, and gets no further.
	f.brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Err: kerr.TransactionalIDAuthorizationFailed})
	wantError(t, f.copying(location, f.out()).Run(t.Context()), kerr.TransactionalIDAuthorizationFailed)
	frozen.release()
	wantError(t, <-ended, runtime.ErrFenced)
	if got := f.numbers("out"); len(got) != 18 {
		t.Errorf("got %d values, want the 18 of the first two transactions", len(got))
	}
}

// A broker that has forgotten the producer makes franz-go initialise it again. That
// aborts the messages so far, and fails no promise.
func TestATransactionIsNotCommittedAcrossAnInitialisation(t *testing.T) {
	t.Parallel()
	f := newCopy(t)
	f.create("weir-progress", 1, "cleanup.policy=compact")
	check(t, f.brokers.MoveTopicPartition("weir-progress", 0, 0))
	for partition := range int32(3) {
		check(t, f.brokers.MoveTopicPartition("out", partition, 1))
	}
	f.fill("in", 3, span(0, 5))
	job := start(t, f.copying(t.TempDir(), f.out())).await(5)
	inits := f.brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.InitProducerID}, Observe: true, Count: -1})
	f.brokers.ControlKey(int16(kmsg.Produce), func(req kmsg.Request) (kmsg.Response, error, bool) {
		if f.brokers.CurrentNode() != 0 {
			return nil, nil, false
		}
		f.brokers.SleepControl(func() { time.Sleep(100 * time.Millisecond) }) // for the messages to land
		topic, resp := req.(*kmsg.ProduceRequest).Topics[0], req.ResponseKind().(*kmsg.ProduceResponse)
		resp.Topics = []kmsg.ProduceResponseTopic{{Topic: topic.Topic, TopicID: topic.TopicID,
			Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: kerr.UnknownProducerID.Code, LogStartOffset: 1000}}}}
		return resp, nil, true
	})
	if job.stop(); inits.Hits() == 0 {
		t.Error("the producer was not initialised again")
	}
	wantOnce(t, f.numbers("out"), span(0, 5))
}
