//go:build integration

package testserver_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/weir-stream/weir/internal/bucket"
	"github.com/weir-stream/weir/internal/testserver"
)

const childLocation = "TESTSERVER_CHILD_LOCATION"

func TestMain(m *testing.M) {
	location := os.Getenv(childLocation)
	if location == "" {
		os.Exit(m.Run())
	}
	if err := write(location, "from the child"); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func write(location, content string) error {
	b, err := bucket.Open(context.Background(), location)
	if err != nil {
		return err
	}
	defer b.Close()
	return b.Create(context.Background(), "key", strings.NewReader(content))
}

func read(location string) (string, error) {
	b, err := bucket.Open(context.Background(), location)
	if err != nil {
		return "", err
	}
	defer b.Close()
	r, err := b.Read(context.Background(), "key", 0, -1)
	if err != nil {
		return "", err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	return string(data), err
}

func TestChildProcessNeedsOnlyEnv(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *testserver.Server{
		"s3": testserver.S3, "gcs": testserver.GCS, "azure": testserver.Azure,
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			child := exec.CommandContext(t.Context(), os.Args[0])
			child.Env = append(s.Env(), childLocation+"="+s.URL("job"))
			if output, err := child.CombinedOutput(); err != nil || len(output) > 0 {
				t.Fatalf("child: %v: %s", err, output)
			}
			if got, err := read(s.URL("job")); got != "from the child" || err != nil {
				t.Errorf("read %q, %v", got, err)
			}
		})
	}
}

func TestS3ComesBackWithItsObjects(t *testing.T) {
	s := testserver.S3(t)
	var locations []string
	content := strings.Repeat("kept", 100_000)
	for round := range 2 {
		locations = append(locations, s.URL(fmt.Sprint(round)))
		if err := write(locations[round], content); err != nil {
			t.Fatal(err)
		}
		s.Stop()
		if _, err := read(locations[round]); err == nil || errors.Is(err, bucket.ErrNotFound) {
			t.Fatalf("read from a stopped server: %v", err)
		}
		s.Start()
		for _, location := range locations {
			if got, err := read(location); got != content || err != nil {
				t.Fatalf("after a restart: read %d bytes, %v", len(got), err)
			}
			if err := write(location, "other"); !errors.Is(err, bucket.ErrExists) {
				t.Fatalf("create after a restart: %v", err)
			}
		}
	}
}
