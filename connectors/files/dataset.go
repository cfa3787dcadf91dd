package files

import (
	"net/url"
	"path/filepath"
	"strings"

	"github.com/weir-stream/weir/internal/bucket"
	"github.com/weir-stream/weir/runtime"
)

// datasets names a location as OpenLineage does.
func datasets(location string) []runtime.Dataset {
	d := runtime.Dataset{Namespace: "file", Name: location, Kind: "FILE"}
	if u, err := url.Parse(bucket.Redact(location)); err != nil || !strings.Contains(location, "://") {
		if path, err := filepath.Abs(bucket.Redact(location)); err == nil {
			d.Name = filepath.ToSlash(path)
		}
	} else if d.Name = u.Path; u.Scheme != "file" {
		d.Namespace, d.Name = u.Scheme+"://"+u.Host, strings.Trim(u.Path, "/")
	}
	return []runtime.Dataset{d}
}
