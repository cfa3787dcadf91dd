//go:build integration

package testserver

import (
	"context"
	"encoding/base64"
	"net/url"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/bloberror"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"

	_ "github.com/weir-stream/weir/connectors/azure" // Registers the scheme.
)

// Every server has the same account, since a process reads it only once.
const azureAccount = "weirtest"

var azureKey = base64.StdEncoding.EncodeToString([]byte("dummy-account-key"))

// Azure starts Azurite. Stop loses its objects.
func Azure(t testing.TB) *Server {
	t.Helper()
	port, p := reservePorts(t)[0], newProcess(t, "azurite", "azurite-blob")
	p.args = []string{"--blobHost", loopback, "--blobPort", port, "--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck", "--silent"}
	p.env = []string{"AZURITE_ACCOUNTS=" + azureAccount + ":" + azureKey}
	return serve(p, Endpoint{address(port), azureClient}, func(ctx context.Context, b *blob.Bucket) error {
		var c *container.Client
		b.As(&c)
		if _, err := c.Create(ctx, nil); !bloberror.HasCode(err, bloberror.ContainerAlreadyExists) {
			return err
		}
		return nil
	})
}

func azureClient(address string) (url.URL, []string) {
	return url.URL{Scheme: "azblob", RawQuery: "localemu=true&protocol=http&domain=" + address}, []string{
		"AZURE_STORAGE_ACCOUNT=" + azureAccount, "AZURE_STORAGE_KEY=" + azureKey, "AZURE_STORAGE_SAS_TOKEN=",
	}
}
