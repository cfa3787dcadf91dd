//go:build integration

package s3_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"

	"github.com/weir-stream/weir/internal/bucket"
	"github.com/weir-stream/weir/internal/testserver"
)

func TestS3(t *testing.T) {
	server := testserver.S3(t)
	open := func(t *testing.T) *bucket.Bucket {
		b, err := bucket.Open(t.Context(), server.URL("job"))
		must(t, err)
		t.Cleanup(func() { b.Close() })
		return b
	}

	t.Run("reading prints nothing", func(t *testing.T) {
		capture, err := os.Create(filepath.Join(t.TempDir(), "stderr"))
		must(t, err)
		defer capture.Close()
		defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
		os.Stderr = capture

		b := open(t)
		must(t, b.Put(t.Context(), "key", strings.NewReader("data")))
		r, err := b.Read(t.Context(), "key", 1, 2)
		must(t, err)
		must(t, r.Close())
		if printed, err := os.ReadFile(capture.Name()); len(printed) > 0 || err != nil {
			t.Errorf("printed %q, %v", printed, err)
		}
	})

	t.Run("a failed upload leaves no parts", func(t *testing.T) {
		raw, err := blob.OpenBucket(t.Context(), server.URL(""))
		must(t, err)
		defer raw.Close()
		var client *s3.Client
		raw.As(&client)

		broken := errors.New("broken")
		content := io.MultiReader(bytes.NewReader(make([]byte, 25<<20)), iotest.ErrReader(broken))
		if err := open(t).Put(context.Background(), "large", content); !errors.Is(err, broken) {
			t.Fatalf("Put: %v", err)
		}
		pending, err := client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: new(testserver.Bucket)})
		must(t, err)
		if len(pending.Uploads) > 0 {
			t.Errorf("%d uploads are pending", len(pending.Uploads))
		}
	})

	t.Run("a wrong secret is a refusal", func(t *testing.T) {
		const secret = "wrong-dummy-secret"
		t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
		_, err := open(t).Read(t.Context(), "absent", 0, -1)
		if !errors.Is(err, bucket.ErrDenied) || strings.Contains(err.Error(), secret) {
			t.Errorf("Read: %v", err)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
