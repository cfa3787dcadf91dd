package folder_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"

	"github.com/weir-stream/weir/internal/bucket/folder"
)

const root = "/not/yet/made"

// A change writes content to a key, or deletes the key if content is empty.
type change struct {
	key, content string
	exclusive    bool
}

// Contents span several blocks, so that a crash can tear them.
var one, two = strings.Repeat("1", 10_000), strings.Repeat("2", 9_000)

var script = []change{
	{"a/b/first", one, true},
	{"a/b/second", one, false},
	{"a/b/second", two, false},
	{"top", two, true},
	{"a/b/first", "", false},
	{"a/b/second", "", false}, // prunes a/b and a
	{"a/b/first", two, true},
	{"top", "", false},
}

type objects map[string]string

func (o objects) after(c change) objects {
	o = maps.Clone(o)
	if o[c.key] = c.content; c.content == "" {
		delete(o, c.key)
	}
	return o
}

func open(fsys vfs.FS) *blob.Bucket { return blob.NewBucket(folder.New(fsys, root)) }

// apply succeeds also if c had happened already, as when it is repeated.
func (c change) apply(t *testing.T, b *blob.Bucket) error {
	var err error
	if c.content == "" {
		err = b.Delete(t.Context(), c.key)
	} else {
		err = b.WriteAll(t.Context(), c.key, []byte(c.content), &blob.WriterOptions{ContentType: "text/plain", IfNotExist: c.exclusive})
	}
	if code := gcerrors.Code(err); code == gcerrors.NotFound || code == gcerrors.FailedPrecondition {
		return nil
	}
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantOneOf(t *testing.T, when string, fsys vfs.FS, allowed ...objects) {
	t.Helper()
	b, got := open(fsys), objects{}
	for list := b.List(nil); ; {
		o, err := list.Next(t.Context())
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		data, err := b.ReadAll(t.Context(), o.Key)
		must(t, err)
		got[o.Key] = string(data)
	}
	if !slices.ContainsFunc(allowed, func(want objects) bool { return maps.Equal(got, want) }) {
		t.Fatalf("%s: the folder holds %.12q, want one of %.12q", when, got, allowed)
	}
}

func powerCut(disk *vfs.MemFS) *vfs.MemFS { return disk.CrashClone(vfs.CrashCloneCfg{}) }

func TestPowerCutAtEveryStepLeavesOldOrNew(t *testing.T) {
	disk, rng := vfs.NewCrashableMem(), rand.New(rand.NewPCG(1, 2))
	var before, after objects
	b := open(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		for _, percent := range []int{0, 30, 50, 70, 100} {
			survivor := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rng})
			wantOneOf(t, fmt.Sprintf("keeping %d%% of unsynced data before %v", percent, op), survivor, before, after)
		}
		return nil
	})))
	after = objects{}
	for i, c := range script {
		before, after = after, after.after(c)
		must(t, c.apply(t, b))
		wantOneOf(t, fmt.Sprint("power cut after change ", i), powerCut(disk), after)
	}
}

// eachFailure runs the script once for each of its calls to the disk, failing
// that call, and all later ones if the process is killed. It then calls check.
func eachFailure(t *testing.T, cause error, killed bool, check func(disk *vfs.MemFS, b *blob.Bucket, c change, err error, before objects)) {
	for at := 0; ; at++ {
		disk, calls, state := vfs.NewCrashableMem(), 0, objects{}
		b := open(errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
			if calls++; calls == at+1 || killed && calls > at {
				return cause
			}
			return nil
		})))
		for _, c := range script {
			err := c.apply(t, b)
			if calls > at {
				check(disk, b, c, err, state)
				break
			}
			must(t, err)
			state = state.after(c)
		}
		if calls <= at {
			return
		}
	}
}

func TestFullDiskAtEveryStep(t *testing.T) {
	failures := 0
	eachFailure(t, syscall.ENOSPC, false, func(disk *vfs.MemFS, b *blob.Bucket, c change, err error, before objects) {
		allowed := []objects{before.after(c)}
		if err != nil {
			failures++
			allowed = append(allowed, before)
			if !errors.Is(err, syscall.ENOSPC) {
				t.Fatalf("the cause is lost: %v", err)
			}
		}
		wantOneOf(t, "after the failure", disk, allowed...)
		wantOneOf(t, "power cut after the failure", powerCut(disk), allowed...)
		wantNoTemporaries(t, disk)
		must(t, c.apply(t, b))
		wantOneOf(t, "power cut after repeating", powerCut(disk), before.after(c))
	})
	if failures < len(script) {
		t.Errorf("only %d changes failed", failures)
	}
}

// A killed process leaves directories and names that exist but are not synced.
func TestSuccessorOfAKilledProcessIsDurable(t *testing.T) {
	eachFailure(t, errors.New("killed"), true, func(disk *vfs.MemFS, _ *blob.Bucket, c change, _ error, before objects) {
		must(t, c.apply(t, open(disk)))
		wantOneOf(t, "power cut after the successor", powerCut(disk), before.after(c))
		must(t, folder.New(disk, root).Sweep(t.Context(), ""))
		wantOneOf(t, "after sweeping", disk, before.after(c))
		wantNoTemporaries(t, disk)
	})
}

func TestDeleteIsDurableWhileItsDirectoryIsMadeAnew(t *testing.T) {
	disk, c := vfs.NewCrashableMem(), script[0]
	must(t, c.apply(t, open(disk)))
	c.content = ""
	must(t, c.apply(t, open(errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
		// Other processes prune the directory once it is empty, and begin a write.
		_ = disk.Remove(root + "/a/b")
		return disk.MkdirAll(root+"/a/b", 0o777)
	})))))
	wantOneOf(t, "power cut after the delete", powerCut(disk), objects{})
}

func TestListingFailsRatherThanSkips(t *testing.T) {
	disk := vfs.NewMem()
	must(t, script[0].apply(t, open(disk)))
	for _, path := range []string{root, root + "/a", root + "/a/b", root + "/a/b/first"} {
		b := open(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Path == path {
				return syscall.EACCES
			}
			return nil
		})))
		if _, err := b.List(nil).Next(t.Context()); !errors.Is(err, syscall.EACCES) {
			t.Errorf("with %s unreadable: %v", path, err)
		}
	}
}

func wantNoTemporaries(t *testing.T, disk *vfs.MemFS) {
	t.Helper()
	if tree := disk.String(); strings.Contains(tree, ".weir-tmp-") {
		t.Fatalf("a temporary file is left:\n%s", tree)
	}
}
