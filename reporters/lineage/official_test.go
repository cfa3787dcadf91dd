//go:build integration

package lineage_test

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// officialSchemas knows each schema by its $id, and fetches none.
func officialSchemas(t *testing.T) *jsonschema.Compiler {
	dir := os.Getenv("WEIR_OPENLINEAGE_SCHEMAS")
	if dir == "" {
		t.Fatal("set WEIR_OPENLINEAGE_SCHEMAS to the folder spec of github.com/OpenLineage/OpenLineage, release 1.52.0")
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	facets, _ := fs.Glob(os.DirFS(dir), "facets/*.json")
	for _, name := range append(facets, "OpenLineage.json") {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		schema := parse(t, text)
		id, _ := schema["$id"].(string)
		equal(t, "adding "+name, compiler.AddResource(id, schema), nil)
	}
	return compiler
}

func parse(t *testing.T, text []byte) map[string]any {
	v, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return v.(map[string]any)
}

func TestEventsAndFacetsMeetTheOfficialSchemas(t *testing.T) {
	compiler := officialSchemas(t)
	validate := func(url string, v any) error {
		schema, err := compiler.Compile(url)
		if err != nil {
			t.Fatal(err)
		}
		return schema.Validate(v)
	}
	seen := map[string]bool{}
	// The core schema checks only two fields of a facet, so each also meets its
	// own, which says what its key must be too.
	var checkFacets func(key string, v any)
	checkFacets = func(key string, v any) {
		switch v := v.(type) {
		case []any:
			for _, item := range v {
				checkFacets(key, item)
			}
		case map[string]any:
			if url, isFacet := v["_schemaURL"].(string); isFacet {
				seen[key] = true
				equal(t, "facet "+key, validate(url, v), nil)
				if file, _, _ := strings.Cut(url, "#"); strings.Contains(file, "/facets/") {
					equal(t, "the schema knows the key "+key, validate(file+"#/properties/"+key, v), nil)
				}
			}
			for key, inner := range v {
				checkFacets(key, inner)
			}
		}
	}
	for _, ending := range []string{"COMPLETE", "ABORT", "FAIL"} {
		for _, e := range runTo(t, ending) {
			v := parse(t, e.raw)
			url := v["schemaURL"].(string)
			seen[e.EventType] = true
			equal(t, e.EventType, validate(url, v), nil)
			checkFacets("", v)
			v["run"].(map[string]any)["runId"] = "1"
			equal(t, "a bad run id passes", validate(url, v) == nil, false)
		}
	}
	equal(t, "what was checked", strings.Join(slices.Sorted(maps.Keys(seen)), " "),
		"ABORT COMPLETE FAIL RUNNING START checkpoints datasetType errorMessage inputStatistics jobType outputStatistics processing_engine schema")
}
