package kafka_test

import (
	"context"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/runtime"
)

// failWrites makes a store refuse keys with a prefix.
func failWrites(store *buckettest.Store, prefix string) {
	store.Intercept(func(_ context.Context, op buckettest.Op) buckettest.Fault {
		if op.Kind == buckettest.Write && strings.HasPrefix(op.Key, prefix) {
			return buckettest.FailBefore
		}
		return buckettest.None
	})
}

func TestOutputOfAbortedCheckpointsIsPublishedByTheNext(t *testing.T) {
	t.Parallel()
	f, store := newCopy(t), buckettest.New(t)
	job := start(t, f.copying(store.URL(), f.out()))
	failWrites(store, "data/")
	for i := range 2 {
		f.fill("in", 3, span(30*i, 30*i+30))
		wantError(t, job.await(30*i+30).Checkpoint(t.Context()), buckettest.ErrInjected)
	}
	wantOnce(t, f.numbers("out"), nil)
	store.Intercept(nil)
	f.fill("in", 3, span(60, 90))
	// The publication breaks off in the second checkpoint's output.
	f.brokers.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.EndTxn}, When: nth(6), Err: kerr.TransactionalIDAuthorizationFailed})
	job.await(90).cancel()
	wantError(t, job.wait(), kerr.TransactionalIDAuthorizationFailed)
	start(t, f.copying(store.URL(), f.out())).stop()
	wantOnce(t, f.numbers("out"), span(0, 90))
}

func TestAPublicationThatWasNotRecordedIsNotRepeated(t *testing.T) {
	t.Parallel()
	f, store := newCopy(t), buckettest.New(t)
	f.fill("in", 3, span(0, 30))
	job := start(t, f.copying(store.URL(), f.out(), runtime.OutageLimit(0))).await(30)
	failWrites(store, "head")
	job.cancel()
	wantError(t, job.wait(), buckettest.ErrInjected)
	wantOnce(t, f.numbers("out"), span(0, 30))
	store.Intercept(nil)
	start(t, f.copying(store.URL(), f.out())).stop()
	wantOnce(t, f.numbers("out"), span(0, 30))
}

func TestMissingStagedOutputIsNotTakenForPublished(t *testing.T) {
	t.Parallel()
	f, store := newCopy(t), buckettest.New(t)
	f.crashWhilePublishing(store.URL())
	lost := store.Keys("data/")[0]
	store.Remove(lost)
	wantError(t, f.copying(store.URL(), f.out()).Run(t.Context()), nil, strings.TrimPrefix(lost, "data/"))
}
