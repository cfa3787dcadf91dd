package gcs_test

import (
	"fmt"

	"gocloud.dev/blob"

	_ "github.com/weir-stream/weir/connectors/gcs"
)

// The import is all that a program needs to accept gs:// locations.
func Example() {
	fmt.Println(blob.DefaultURLMux().ValidBucketScheme("gs"))
	// Output: true
}
