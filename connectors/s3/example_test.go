package s3_test

import (
	"fmt"

	"gocloud.dev/blob"

	_ "github.com/weir-stream/weir/connectors/s3"
)

// The import is all that a program needs to accept s3:// locations.
func Example() {
	fmt.Println(blob.DefaultURLMux().ValidBucketScheme("s3"))
	// Output: true
}
