package proof_test

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

func TestCheckpointAbortedOrSubsumedTakesNoTableThatAnotherNeeds(t *testing.T) {
	cases(t, map[string]buckettest.Fault{"upload is lost": buckettest.FailBefore, "upload lands": buckettest.FailAfter}, func(r *rig, fault buckettest.Fault) {
		in := upTo(100)
		p := r.start(r.tally(in))
		r.must(p.checkpoint())
		first := r.store.Keys(data)

		in.add("a", numbers(100, 160)...)
		r.fail(buckettest.Write, data, fault)
		wantError(r.T, p.checkpoint(), checkpoint.ErrUnavailable)
		r.heal()
		r.must(p.checkpoint())
		r.must(p.checkpoint())
		if now := r.store.Keys(data); len(first) == 0 || !slices.Contains(now, first[0]) {
			r.Errorf("tables were %q and are %q, want the first still in use", first, now)
		}
		wantNoGarbage(r.T, r.store)
		p.crash()
		r.finish(in, 300)
	})
}

func TestCleanUpRemovesMetadataFirst(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(0)
		p := r.start(r.tally(in))
		r.fail(buckettest.Delete, logs, buckettest.FailBefore)
		var ever []string
		for i := range 30 { // enough for compactions to replace tables
			in.add("a", numbers(100*i, 100*i+100)...)
			r.must(p.checkpoint())
			now := r.store.Keys(data)
			if slices.ContainsFunc(ever, func(key string) bool { return !slices.Contains(now, key) }) {
				r.Fatal("an object was deleted while a log entry that names it was not")
			}
			ever = now
		}
		r.heal()
		r.must(p.checkpoint())
		wantNoGarbage(r.T, r.store)
		if len(r.store.Keys(data)) >= len(ever) {
			r.Error("no table became garbage, so this proves nothing")
		}
	})
}

func TestTableNumberThatRecursAfterRestoreGetsANewObject(t *testing.T) {
	inRig(t, func(r *rig) {
		in, contents := upTo(0), map[string]string{}
		// Each process but the last loses its checkpoint after uploading, so the next repeats Pebble's numbers.
		for i := range 3 {
			p := r.start(r.tally(in.add("a", numbers(100*i, 100*i+100)...)))
			r.stall(buckettest.Write, logs)
			p.checkpointLater()
			before := len(contents)
			for _, key := range r.store.Keys(data) {
				if old, ok := contents[key]; ok && old != string(r.store.Read(key)) {
					r.Errorf("%s was written again, with other bytes", key)
				}
				contents[key] = string(r.store.Read(key))
			}
			if len(contents) == before {
				r.Fatal("a process uploaded under no name of its own")
			}
			p.crash()
		}
		r.finish(in, 400)
	})
}

func TestUploadThatOutlivesItsCheckpointIsCollected(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(100)
		p := r.start(r.tally(in, runtime.CheckpointTimeout(time.Second)))
		thaw := r.freeze(buckettest.Write, data)
		wantError(r.T, p.checkpoint(), checkpoint.ErrTimeout)
		thaw()
		p.crash()
		if len(r.store.Keys(data)) == 0 {
			r.Fatal("there is no orphan, so this proves nothing")
		}
		r.store.Write(data+"notes.txt", []byte("not Weir's"))
		r.finish(in, 200)
		r.store.Remove(data + "notes.txt")
		wantNoGarbage(r.T, r.store)
	})
}

func TestMetadataWriteThatErrorsButLanded(t *testing.T) {
	t.Run("is read back", func(t *testing.T) {
		inRig(t, func(r *rig) {
			p := r.start(r.tally(upTo(100)))
			r.on(buckettest.Write, logs, func(context.Context) buckettest.Fault { r.heal(); return buckettest.FailAfter })
			r.must(p.checkpoint())
			r.wantOut(100)
			want(r.T, "restarts", p.Status().Restarts, 0)
		})
	})
	t.Run("and cannot be read back", func(t *testing.T) {
		inRig(t, func(r *rig) {
			in := upTo(100)
			p := r.start(r.tally(in, runtime.NoRestarts(), runtime.OutageLimit(time.Second)))
			r.must(p.checkpoint())
			in.add("a", numbers(100, 200)...)
			r.store.Intercept(func(_ context.Context, op buckettest.Op) buckettest.Fault {
				if op.Kind == buckettest.Delete {
					r.Errorf("%s is deleted while the outcome is unknown", op.Key)
				} else if strings.HasPrefix(op.Key, logs) {
					return buckettest.FailAfter
				}
				return buckettest.None
			})
			wantError(r.T, p.checkpoint(), checkpoint.ErrUnavailable)
			wantError(r.T, p.wait(), checkpoint.ErrUnavailable, "complete checkpoint 2")
			r.wantOut(100)
			r.heal()
			want(r.T, "the newest checkpoint", newest(r.T, r.store).ID, 2)
			r.finish(in, 300)
		})
	})
}

func TestUnreadableNewestCheckpointIsNeitherSkippedNorTakenForNone(t *testing.T) {
	cases(t, map[string]buckettest.Op{
		"entry": {Kind: buckettest.Read, Key: logs}, "log": {Kind: buckettest.List, Key: logs},
		"head": {Kind: buckettest.Read, Key: head}, "objects": {Kind: buckettest.List, Key: data},
	}, func(r *rig, op buckettest.Op) {
		in := upTo(100)
		p := r.start(r.tally(in, runtime.RetainCheckpoints(2)))
		r.must(p.checkpoint())
		in.add("a", numbers(100, 200)...)
		r.must(p.stop())
		slots := r.store.Keys(logs)

		r.fail(op.Kind, op.Key, buckettest.FailBefore)
		wantError(r.T, r.run(r.tally(in.end())), checkpoint.ErrUnavailable)
		r.heal()
		want(r.T, "an untouched log", slices.Equal(r.store.Keys(logs), slots), true)
		r.finish(in, 300)
	})
}

func TestLocalDatabaseThatSurvivesACrashBringsBackNoLaterWrite(t *testing.T) {
	inRig(t, func(r *rig) {
		in, dir := upTo(100), r.TempDir()
		p := r.start(r.tally(in, runtime.StateDir(dir)))
		r.must(p.checkpoint())
		in.add("a", numbers(100, 300)...)
		r.stall(buckettest.Write, data)
		p.checkpointLater() // flushes the later writes into local tables
		killed := r.TempDir()
		r.must(os.CopyFS(killed, os.DirFS(dir)))
		p.crash()

		r.finish(in, 400, runtime.StateDir(killed))
		if number(r.T, r.last("JobInitialization"), "sumRestoredStateSizeBytes.LOCAL_DISK") == 0 {
			r.Error("nothing was recovered locally, so this proves nothing")
		}
	})
}

func TestDiskFull(t *testing.T) {
	cases(t, map[string]string{"for tables": data, "for metadata": logs, "for output": "out/"}, func(r *rig, prefix string) {
		in := upTo(100)
		p := r.start(r.tally(in, r.every(time.Second), runtime.OutageLimit(5*time.Second)))
		pass(time.Second)
		r.fail(buckettest.Write, prefix, buckettest.FailMidway)
		in.add("a", numbers(100, 200)...)
		wantError(r.T, p.wait(), syscall.ENOSPC)
		r.wantOut(100)
		r.heal()
		r.finish(in, 300)
	})
}

func TestStateThatCannotBeWrittenFailsTheJob(t *testing.T) {
	inRig(t, func(r *rig) {
		in, dir := upTo(100), r.TempDir()
		p := r.start(r.tally(in, runtime.StateDir(dir), runtime.NoRestarts()))
		r.must(os.RemoveAll(dir))
		wantError(r.T, p.checkpoint(), os.ErrNotExist)
		wantError(r.T, p.wait(), os.ErrNotExist, "state directory")
		r.wantOut(0)
		r.finish(in, 200)
	})
}

func TestOlderCheckpointIsRestoredOnlyByConsent(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(100)
		p := r.start(r.tally(in, runtime.RetainCheckpoints(2)))
		r.must(p.checkpoint())
		in.add("a", numbers(100, 200)...)
		r.must(p.stop())
		slots := r.store.Keys(logs)
		entry := r.store.Read(slots[1])
		r.store.Remove(slots[1])
		wantError(r.T, r.run(r.tally(in.end())), checkpoint.ErrCorrupt, slots[1], "checkpoint 2")

		r.store.Write(slots[1], entry)
		elsewhere := runtime.Checkpoints(r.store.URL()+"/elsewhere", never)
		r.finish(in, 300, elsewhere, runtime.RestoreFrom(r.store.URL()+"/job"))
		want(r.T, "the next checkpoint's ID", number(r.T, r.last("Checkpoint"), "checkpointId"), 3)
	})
}

func TestStorageDoesNotGrowWithTheNumberOfCheckpoints(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(0)
		p := r.start(r.tally(in, runtime.StateDir(r.TempDir())))
		var peaks [2]int
		for i := range 120 {
			in.add("a", numbers(100*i, 100*i+100)...)
			r.must(p.checkpoint())
			peaks[i/60] = max(peaks[i/60], r.storedBytes())
		}
		if peaks[1] > peaks[0]*5/4 {
			r.Errorf("the location held up to %d bytes in the first 60 checkpoints, and %d in the next", peaks[0], peaks[1])
		}
		wantNoGarbage(r.T, r.store)
	})
}

func (r *rig) storedBytes() (size int) {
	for _, key := range r.store.Keys("job/") {
		size += len(r.store.Read(key))
	}
	return size
}

func TestUnchangedTablesAreNotUploadedAgain(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(100)
		r.must(r.start(r.tally(in)).stop())
		var uploads atomic.Int64
		r.on(buckettest.Write, data, func(context.Context) buckettest.Fault { uploads.Add(1); return buckettest.None })
		r.must(r.start(r.tally(in.add("a", 100))).stop())
		want(r.T, "uploads", uploads.Load(), 0)
		if s := r.last("Checkpoint"); number(r.T, s, "checkpointedSize")*10 > number(r.T, s, "fullSize") {
			r.Errorf("span is %v, want checkpointedSize far below fullSize", s.Attributes)
		}
	})
}

func TestMetadataOfAQuietJobStaysSmall(t *testing.T) {
	inRig(t, func(r *rig) {
		in, job := upTo(0), r.job(runtime.Parallelism(1))
		operators.Reduce(byValue(runtime.Read(job, "numbers", in.source())), "sum", add)
		p := r.start(job)
		for i := range 150 {
			in.add("a", i)
			r.must(p.checkpoint())
		}
		objects := 0
		for range newest(r.T, r.store).Objects() {
			objects++
		}
		if objects > 50 {
			r.Errorf("150 checkpoints of one new key each left %d objects", objects)
		}
	})
}
