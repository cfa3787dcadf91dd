package proof_test

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/internal/bucket/folder"
	"github.com/weir-stream/weir/runtime"
)

func TestZombieProcessSharesTheDirectory(t *testing.T) {
	cases(t, map[string]buckettest.Op{
		"frozen while uploading":   {Kind: buckettest.Write, Key: data},
		"frozen before its commit": {Kind: buckettest.Write, Key: logs},
		"frozen after its commit":  {Kind: buckettest.List, Key: logs},
		"frozen while publishing":  {Kind: buckettest.Write, Key: "out/"},
		"frozen while cleaning up": {Kind: buckettest.Delete, Key: logs},
	}, func(r *rig, op buckettest.Op) {
		in := upTo(100)
		zombie := r.start(r.tally(in))
		r.must(zombie.checkpoint())
		in.add("a", numbers(100, 200)...)
		thaw := r.freeze(op.Kind, op.Key)
		result := zombie.checkpointLater()

		// The successor goes far enough to free the slot that the zombie will create.
		successor := r.start(r.tally(in, runtime.Parallelism(3)))
		for i := range 3 {
			in.add("a", 200+i)
			r.must(successor.checkpoint())
		}
		thaw()
		if <-result == nil {
			_ = zombie.checkpoint()
		}
		wantError(r.T, zombie.wait(), runtime.ErrFenced)
		want(r.T, "the zombie's restarts", zombie.Status().Restarts, 0)
		r.wantOut(203)
		r.must(successor.checkpoint())
		successor.crash()
		r.finish(in, 300)
		wantNoGarbage(r.T, r.store)
	})
}

func TestARestartInProcessDoesNotTakeTheJobBack(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(100)
		old := r.start(r.tallyWith(in, func(int) error { return errInjected }, staging[int](r.store), runtime.Restarts(runtime.FixedDelay(5, time.Minute))))
		want(r.T, "phase", old.Status().Phase, runtime.Restarting)
		successor := r.start(r.tally(in))
		wantError(r.T, old.wait(), runtime.ErrFenced)
		in.end()
		r.must(successor.wait())
		r.wantOut(100)
	})
}

func TestARefusedStartLeavesTheRunningJobAlone(t *testing.T) {
	type refusal struct {
		build func(r *rig, in *input[int]) *runtime.Job
		words []string
	}
	cases(t, map[string]refusal{
		"another job's location": {func(r *rig, in *input[int]) *runtime.Job {
			job := runtime.NewJob("other", r.every(never), quiet)
			runtime.Read(job, "numbers", in.source())
			return job
		}, []string{`belongs to job "proof"`}},
		"state that no step takes": {func(r *rig, in *input[int]) *runtime.Job {
			job := r.job()
			runtime.Read(job, "numbers", in.source())
			return job
		}, []string{`"tally"`, "runtime.RenameStep"}},
		"a mistake in the graph": {func(r *rig, in *input[int]) *runtime.Job {
			job := r.tally(in)
			runtime.Read(job, "numbers", in.source())
			return job
		}, []string{"two steps"}},
		"missing input": {func(r *rig, in *input[int]) *runtime.Job {
			job, source := r.tally(in), in.source()
			source.Splits = func(context.Context, []runtime.Split[int]) ([]runtime.Split[int], error) { return nil, errInjected }
			runtime.Read(job, "more", source)
			return job
		}, []string{`"more"`, "injected"}},
		"unwritable output": {func(r *rig, in *input[int]) *runtime.Job {
			sink := staging[int](r.store)
			sink.Check = func(context.Context) error { return errInjected }
			return r.tallyWith(in, nil, sink)
		}, []string{`"out"`, "injected"}},
		"unusable state directory": {func(r *rig, in *input[int]) *runtime.Job {
			return r.tally(in, runtime.StateDir("fencing_test.go"))
		}, []string{"fencing_test.go", "state directory"}},
	}, func(r *rig, c refusal) {
		in := upTo(100)
		running := r.start(r.tally(in))
		r.must(running.checkpoint())
		before := r.store.Keys("")
		wantError(r.T, r.run(c.build(r, in)), nil, c.words...)
		want(r.T, "an untouched store", slices.Equal(r.store.Keys(""), before), true)
		in.add("a", 100).end()
		r.must(running.wait())
		r.wantOut(101)
	})
}

func TestAStartThatHasFencedTheOldJobRidesOutAFailedRequest(t *testing.T) {
	cases(t, map[string]buckettest.Kind{"the probe": buckettest.Write, "the listing": buckettest.List}, func(r *rig, kind buckettest.Kind) {
		in := upTo(100)
		r.must(r.start(r.tally(in)).checkpoint())
		r.on(kind, logs, func(context.Context) buckettest.Fault {
			if len(r.store.Keys(logs)) == 1 {
				return buckettest.None
			}
			r.heal()
			return buckettest.FailBefore
		})
		r.must(r.start(r.tally(in)).checkpoint())
	})
}

// careless is a store that overwrites when told to create only if absent.
type careless struct{ *folder.Driver }

func init() { blob.DefaultURLMux().RegisterBucket("careless", careless{}) }

func (careless) OpenBucketURL(context.Context, *url.URL) (*blob.Bucket, error) {
	return blob.NewBucket(careless{folder.New(vfs.NewMem(), "/")}), nil
}

func (c careless) NewTypedWriter(ctx context.Context, key, contentType string, _ *driver.WriterOptions) (driver.Writer, error) {
	return c.Driver.NewTypedWriter(ctx, key, contentType, &driver.WriterOptions{})
}

func TestAStoreWithoutCreateIfAbsentIsRefused(t *testing.T) {
	inRig(t, func(r *rig) {
		err := r.run(r.tallyWith(upTo(1).end(), func(int) error { return errInjected }, staging[int](r.store), runtime.Checkpoints("careless://store", never)))
		wantError(r.T, err, checkpoint.ErrIncompatible, "careless://store", "conditional writes")
		want(r.T, "a record's being processed", errors.Is(err, errInjected), false)
	})
}
