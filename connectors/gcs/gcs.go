// Package gcs makes gs:// locations work, for Google Cloud Storage. Import it
// for that effect:
//
//	import _ "github.com/weir-stream/weir/connectors/gcs"
//
// A location names a bucket that exists and a prefix in it:
//
//	gs://bucket/prefix
//
// [gocloud.dev/blob/gcsblob.URLOpener] lists the parameters that may follow.
// Credentials never go in the location: they are the Application Default
// Credentials, such as the file that GOOGLE_APPLICATION_CREDENTIALS names or
// the machine's service account, and are looked up once per process. They must
// allow listing, reading, writing and deleting.
//
// With STORAGE_EMULATOR_HOST=localhost:4443 in the environment, requests go to
// that emulator and no credentials are looked up.
package gcs

import (
	"gocloud.dev/blob/gcsblob"
	"google.golang.org/api/googleapi"

	"github.com/weir-stream/weir/internal/bucket"
)

func init() {
	bucket.Register(gcsblob.Scheme, bucket.Cloud{Status: bucket.StatusOf(func(e *googleapi.Error) int { return e.Code })})
}
