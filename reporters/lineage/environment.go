package lineage

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A destination is the transport section of OpenLineage's configuration. Its
// Python and Java clients spell two settings differently.
type destination struct {
	Type        string `yaml:"type"`
	URL         string `yaml:"url"`
	Endpoint    string `yaml:"endpoint"`
	Compression string `yaml:"compression"`
	Auth        auth   `yaml:"auth"`
	Path        string `yaml:"log_file_path"`
	JavaPath    string `yaml:"location"`
}

type auth struct {
	Type    string `yaml:"type"`
	Key     string `yaml:"api_key"`
	JavaKey string `yaml:"apiKey"`
}

// fromEnvironment takes the whole destination from one place, so that a key
// never goes to a server that it was not set for.
func fromEnvironment() (*destination, error) {
	off := &destination{Type: "noop"}
	if strings.EqualFold(variable("_DISABLED"), "true") {
		return off, nil
	}
	if path := variable("_CONFIG"); path != "" {
		if d, err := fromFile(path); err != nil || *d != (destination{}) {
			return d, err
		}
	}
	nested := func(name string) string { return variable("__TRANSPORT__" + name) }
	d := &destination{
		Type: nested("TYPE"), URL: nested("URL"), Endpoint: nested("ENDPOINT"), Compression: nested("COMPRESSION"),
		Auth: auth{nested("AUTH__TYPE"), nested("AUTH__API_KEY"), nested("AUTH__APIKEY")},
		Path: nested("LOG_FILE_PATH"), JavaPath: nested("LOCATION"),
	}
	if url := variable("_URL"); url != "" && d.URL == "" {
		d.Type, d.URL, d.Endpoint = cmp.Or(d.Type, "http"), url, cmp.Or(d.Endpoint, variable("_ENDPOINT"))
		d.Auth.Key = cmp.Or(d.Auth.Key, d.Auth.JavaKey, variable("_API_KEY"))
	}
	if *d == (destination{}) {
		return off, nil
	}
	return d, nil
}

func variable(suffix string) string { return strings.TrimSpace(os.Getenv("OPENLINEAGE" + suffix)) }

func fromFile(path string) (*destination, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read OPENLINEAGE_CONFIG: %w", err)
	}
	var file struct {
		Transport destination `yaml:"transport"`
	}
	if yaml.Unmarshal(text, &file) != nil { // its error may quote a key
		return nil, fmt.Errorf("read OPENLINEAGE_CONFIG: %s is not an OpenLineage configuration (write YAML with a transport section)", path)
	}
	return &file.Transport, nil
}
