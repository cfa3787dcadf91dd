//go:build integration

package files_test

import (
	"context"
	"errors"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weir-stream/weir/connectors/files"
	"github.com/weir-stream/weir/connectors/memory"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/internal/bucket"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/internal/testserver"
	"github.com/weir-stream/weir/runtime"
)

func init() { // the SDK keeps idle connections
	leakOptions = []goleak.Option{goleak.IgnoreAnyFunction("net/http.(*persistConn).readLoop"), goleak.IgnoreAnyFunction("net/http.(*persistConn).writeLoop")}
}

func TestS3(t *testing.T) {
	if flag.NArg() > 0 {
		runChild(t, flag.Args())
		return
	}
	server := testserver.S3(t)
	b, err := bucket.Open(t.Context(), server.URL(""))
	must(t, err)
	defer b.Close()
	put := func(t *testing.T, key, content string) { must(t, b.Put(t.Context(), key, strings.NewReader(content))) }
	put(t, "words", wordsText())

	t.Run("selections", func(t *testing.T) {
		for _, name := range treeNames {
			put(t, "tree/"+name, name)
		}
		testSelections(t, func(s string) string { return server.URL("tree/" + s) })
	})

	t.Run("mistakes", func(t *testing.T) {
		noBucket := strings.Replace(server.URL("x"), testserver.Bucket, "absent", 1)
		if _, err := readAll(t, noBucket, format.Lines()); err == nil {
			t.Error("a missing bucket was read")
		}
		_, err := readAll(t, server.URL("absent"), format.Lines())
		wantError(t, err, "s3://weir-test/absent has no files")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong-dummy-key")
		wantError(t, writeAll(t, []string{"a"}, files.Sink(server.URL("denied"), format.Lines())), "s3://weir-test/denied cannot be written")
	})

	t.Run("follow", func(t *testing.T) {
		var got tally
		r := live(t, buckettest.New(t).URL(), files.Source(server.URL("logs"), format.Lines(), files.Follow(20*time.Millisecond)), memory.ToFunc(got.add))
		put(t, "logs/a", "a\nb")
		r.until(got.has(1))
		put(t, "logs/a", "a\nbb\n")
		r.until(got.has(2))
		put(t, "logs/a", "x\nbb\nc\n")
		wantChanged(t, r.wait(), "s3://weir-test/logs/a")
		wantSame(t, got.all(), []string{"a", "bb"})
	})

	for variant := range sinkVariants {
		t.Run("killed, "+variant, func(t *testing.T) { testKills(t, server, variant) })
	}
}

// testKills kills the job's process at one write after another, just before it or just after.
func testKills(t *testing.T, server *testserver.Server, variant string) {
	var (
		left atomic.Int64
		kill atomic.Pointer[context.CancelFunc]
	)
	front := server.Proxy(t, func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.Method != http.MethodPut || left.Add(-1) != 0 {
			store.ServeHTTP(w, r)
			return
		}
		if r.ContentLength%2 == 0 {
			store.ServeHTTP(httptest.NewRecorder(), r)
		}
		(*kill.Load())()
		panic(http.ErrAbortHandler)
	})
	out := "out-" + strings.NewReplacer(" ", "", ",", "-").Replace(variant)
	for run := 0; ; run++ {
		ctx, cancel := context.WithCancel(t.Context())
		kill.Store(&cancel)
		left.Store(int64(4 + run))
		child := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestS3$", "--",
			variant, strconv.Itoa(1+run%3), front.URL("words"), front.URL(out), front.URL(out+"/_checkpoints"), t.TempDir())
		output, err := child.CombinedOutput()
		killed := ctx.Err() != nil
		if cancel(); err != nil && !killed {
			t.Fatalf("%v: %s", err, output)
		} else if err == nil {
			if run < 3 {
				t.Errorf("only %d runs were killed", run)
			}
			break
		}
	}
	left.Store(0)
	wantCounts(t, front.URL(out))
}

// runChild is the process that testKills kills.
func runChild(t *testing.T, args []string) {
	parallelism, err := strconv.Atoi(args[1])
	job := newJob(runtime.Checkpoints(args[4], 10*time.Millisecond), runtime.Parallelism(parallelism), runtime.StateDir(args[5]))
	var calls atomic.Int64
	countWords(job, args[2], args[3], func() error {
		if calls.Add(1)%10 == 0 {
			time.Sleep(time.Millisecond)
		}
		return nil
	}, sinkVariants[args[0]]...)
	must(t, errors.Join(err, job.Run(t.Context())))
}
