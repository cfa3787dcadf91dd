//go:build integration

package testserver

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"gocloud.dev/blob"

	_ "github.com/weir-stream/weir/connectors/s3" // Registers the scheme.
)

const accessKey, secretKey = "dummy-access-key", "dummy-secret-key"

// S3 starts SeaweedFS. Its objects outlive Stop and Start. Each start takes
// about 17 seconds, so share one server among subtests.
func S3(t testing.TB) *Server {
	t.Helper()
	ports, p := reservePorts(t), newProcess(t, "seaweedfs", "weed")
	identities := filepath.Join(p.dir, "identities.json")
	check(t, os.WriteFile(identities, []byte(`{"identities": [{"name": "test", "actions": ["Admin"],
		"credentials": [{"accessKey": "`+accessKey+`", "secretKey": "`+secretKey+`"}]}]}`), 0o600))
	p.args = []string{
		"-logtostderr", "server", "-dir=" + p.dir, "-ip=" + loopback, "-ip.bind=" + loopback,
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024",
		"-volume.max=100", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=" + filepath.Join(p.dir, "filer.sock"),
		"-s3", "-s3.config=" + identities, "-s3.localSocket=" + filepath.Join(p.dir, "s3.sock"),
		"-s3.ip.bind=" + loopback, "-s3.port.iceberg=0",
	}
	for i, service := range []string{"s3", "master", "volume", "filer"} {
		p.args = append(p.args, "-"+service+".port="+ports[2*i], "-"+service+".port.grpc="+ports[2*i+1])
		p.litter = append(p.litter, "/tmp/seaweedfs-"+service+"-grpc-"+ports[2*i+1]+".sock")
	}
	return serve(p, Endpoint{address(ports[0]), s3Client}, func(ctx context.Context, b *blob.Bucket) error {
		var c *s3.Client
		b.As(&c)
		if _, err := c.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: new(Bucket)}); err == nil {
			return nil
		}
		_, err := c.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: new(Bucket)})
		return err
	})
}

func s3Client(address string) (url.URL, []string) {
	return url.URL{Scheme: "s3", RawQuery: "region=us-east-1&use_path_style=true&endpoint=http://" + address}, []string{
		"AWS_ACCESS_KEY_ID=" + accessKey, "AWS_SECRET_ACCESS_KEY=" + secretKey,
		"AWS_EC2_METADATA_DISABLED=true", "AWS_DEFAULTS_MODE=legacy",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_SESSION_TOKEN=", "AWS_PROFILE=", "AWS_DEFAULT_PROFILE=", "AWS_WEB_IDENTITY_TOKEN_FILE=",
	}
}
