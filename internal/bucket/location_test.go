package bucket_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"
	"gocloud.dev/gcerrors"

	"github.com/weir-stream/weir/internal/bucket"
)

const secret = "SECRET"

func init() { blob.DefaultURLMux().RegisterBucket("stub", stub{}) }

// stub is a cloud whose errors quote their URLs, as real SDKs' do.
type stub struct {
	driver.Bucket
	opened context.Context
}

func (stub) OpenBucketURL(ctx context.Context, u *url.URL) (*blob.Bucket, error) {
	if u.Host == "invalid" {
		return nil, fmt.Errorf("open bucket %v: unknown parameter", u)
	}
	return blob.NewBucket(stub{opened: ctx}), nil
}

func (s stub) ListPaged(context.Context, *driver.ListOptions) (*driver.ListPage, error) {
	if err := s.opened.Err(); err != nil {
		return nil, err
	}
	return nil, &url.Error{Op: "Get", URL: `https://store.invalid/b?prefix="a"&sig=` + secret, Err: errors.New("connection reset")}
}

func (stub) ErrorCode(error) gcerrors.ErrorCode { return gcerrors.Unknown }
func (stub) As(any) bool                        { return false }
func (stub) Close() error                       { return nil }

func TestOpenRefuses(t *testing.T) {
	for location, want := range map[string]string{
		"":                               "give a folder or a URL",
		"s3://b/p":                       `import _ "github.com/weir-stream/weir/connectors/s3"`,
		"gs://b/p":                       `import _ "github.com/weir-stream/weir/connectors/gcs"`,
		"azblob://b/p?sig=SECRET":        `import _ "github.com/weir-stream/weir/connectors/azure"`,
		"ftp://b/p":                      `unknown scheme "ftp"`,
		"stub:///p":                      "names no bucket",
		"stub:/b/p?sig=SECRET":           "names no bucket", // as filepath.Join leaves it
		" stub://b/p?sig=SECRET":         "not a valid URL",
		"stub://localhost:9000/b":        "has no port",
		"stub://b/p?endpoint=%zz;SECRET": "parameters are malformed",
		"stub://b?prefix=p":              "is the URL's path",
		"stub://b/p/../q":                "invalid name",
		"stub://b/p#SECRET":              "no fragment",
		"stub://key:SECRET@b/p":          "credentials do not belong",
		"stub://key:SECRET/x@b/p":        "not a valid URL",
		"stub://key:1/SECRET@b/p":        "has no port",
		"stub://key:SECRET?x@b/p":        "not a valid URL",
		"stub://invalid/p?sig=SECRET":    "unknown parameter",
		"file://relative/p":              "absolute path",
		"file:///p?create_dir=1":         "absolute path",
	} {
		_, err := bucket.Open(t.Context(), location)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("Open(%q): %v; want %q and no secret", location, err, want)
		}
	}
}

func TestCloudErrorsHideCredentials(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	b, err := bucket.Open(ctx, "stub://b/p?sig="+secret)
	cancel() // A bucket outlives the context of its opening.
	must(t, err)
	defer b.Close()
	_, err = b.List(t.Context(), "a")
	if want := `list "a" in stub://b/p: Get "https://store.invalid/b": connection reset`; fmt.Sprintf("%+v", err) != want {
		t.Errorf("got  %+v\nwant %s", err, want)
	}
}

func TestSpellingsOfAFolder(t *testing.T) {
	parent := t.TempDir()
	t.Chdir(parent)
	dir := filepath.Join(parent, "my job")
	path := "/" + strings.TrimPrefix((&url.URL{Path: filepath.ToSlash(dir)}).EscapedPath(), "/")
	for _, location := range []string{dir, "my job", "./my job/", "file://" + path, "file:" + path, "file://localhost" + path} {
		if got, ok := open(t, location).Path("a/key"); !ok || got != filepath.Join(dir, "a", "key") {
			t.Errorf("in %q, the key is at %q, %v", location, got, ok)
		}
	}
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("opening made the folder: %v", err)
	}
}

func open(t *testing.T, location string) *bucket.Bucket {
	t.Helper()
	b, err := bucket.Open(t.Context(), location)
	must(t, err)
	t.Cleanup(func() { b.Close() })
	return b
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
