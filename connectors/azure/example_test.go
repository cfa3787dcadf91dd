package azure_test

import (
	"fmt"

	"gocloud.dev/blob"

	_ "github.com/weir-stream/weir/connectors/azure"
)

// The import is all that a program needs to accept azblob:// locations.
func Example() {
	fmt.Println(blob.DefaultURLMux().ValidBucketScheme("azblob"))
	// Output: true
}
