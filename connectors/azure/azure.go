// Package azure makes azblob:// locations work, for Azure Blob Storage. Import
// it for that effect:
//
//	import _ "github.com/weir-stream/weir/connectors/azure"
//
// A location names a container that exists, a prefix in it, and parameters:
//
//	azblob://container/prefix
//	azblob://container/prefix?storage_account=account
//	azblob://container/prefix?localemu=true&protocol=http&domain=localhost:10000
//
// [gocloud.dev/blob/azureblob.URLOpener] lists all the parameters. The account
// is AZURE_STORAGE_ACCOUNT unless the location names one. Credentials never go
// in the location: they come from AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN,
// AZURE_STORAGE_CONNECTION_STRING or else Azure's default chain, which includes
// the machine's managed identity. They must allow listing, reading, writing and
// deleting. The variables are read once per process.
package azure

import (
	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"gocloud.dev/blob/azureblob"

	"github.com/weir-stream/weir/internal/bucket"
)

func init() {
	bucket.Register(azureblob.Scheme, bucket.Cloud{Status: bucket.StatusOf(func(e *azcore.ResponseError) int { return e.StatusCode })})
}
