// Package s3 makes s3:// locations work, for Amazon S3 and the servers that
// speak its protocol. Import it for that effect:
//
//	import _ "github.com/weir-stream/weir/connectors/s3"
//
// A location names a bucket that exists, a prefix in it, and parameters:
//
//	s3://bucket/prefix
//	s3://bucket/prefix?region=eu-west-1&profile=jobs
//	s3://bucket/prefix?ssetype=aws:kms&kmskeyid=KEY
//	s3://bucket/prefix?region=us-east-1&endpoint=http://localhost:8333&use_path_style=true
//
// [gocloud.dev/blob/s3blob.URLOpener] lists all the parameters. Credentials
// never go in the location: they come from AWS_ACCESS_KEY_ID and
// AWS_SECRET_ACCESS_KEY, the shared AWS files, or the machine's role. They must
// allow listing, reading, writing and deleting.
//
// The server must honour If-None-Match on writes and list keys in order, which
// directory buckets do not. A process that is killed while it uploads 16 MiB or
// more leaves the parts behind, so give the bucket a lifecycle rule that aborts
// incomplete multipart uploads.
package s3

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	"github.com/aws/smithy-go/transport/http"
	"gocloud.dev/blob"
	"gocloud.dev/blob/s3blob"

	"github.com/weir-stream/weir/internal/bucket"
)

// abortTimeout is how long a cancelled upload may take to discard its parts.
const abortTimeout = 2 * time.Second

func init() {
	bucket.Register(s3blob.Scheme, bucket.Cloud{Status: bucket.StatusOf((*http.ResponseError).HTTPStatusCode), Tune: tune})
}

// tune rebuilds the client in place, since gocloud takes no options with a URL.
func tune(b *blob.Bucket) {
	var client *s3.Client
	b.As(&client)
	*client = *s3.New(client.Options(), func(o *s3.Options) {
		o.Logger = logging.Nop{} // The default writes to the host's stderr on most reads.
		o.APIOptions = append(o.APIOptions, func(stack *middleware.Stack) error {
			return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("AbortAfterCancel", abortAfterCancel), middleware.Before)
		})
	})
}

// abortAfterCancel frees the abort of an upload from the context that ended it.
func abortAfterCancel(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
	if _, ok := in.Parameters.(*s3.AbortMultipartUploadInput); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
	}
	return next.HandleInitialize(ctx, in)
}
