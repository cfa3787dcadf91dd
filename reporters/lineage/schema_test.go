package lineage

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"reflect"
	"testing"
	"time"
)

func TestSchemas(t *testing.T) {
	type node struct{ Next *node }
	type loop []loop
	type base struct{ ID, Kept string }
	type record struct {
		base
		ID      int
		Renamed *time.Time `json:"at,omitempty"`
		Column  bool       `csv:"c"`
		Skipped int        `json:"-"`
		hidden  int        //nolint:unused // it must not be listed
	}
	for want, typ := range map[string]reflect.Type{
		"[{value string []}]":       reflect.TypeFor[netip.Addr](),
		"[{value bytes []}]":        reflect.TypeFor[[]byte](),
		"[{value json []}]":         reflect.TypeFor[json.RawMessage](),
		"[{value array<slice> []}]": reflect.TypeFor[loop](),
		"[{Next struct []}]":        reflect.TypeFor[node](),
		"[{value map<int,struct> [{ID string []} {Kept string []}]}]":  reflect.TypeFor[map[int]base](),
		"[{ID int []} {at timestamp []} {c bool []} {Kept string []}]": reflect.TypeFor[*record](),
	} {
		if got := fmt.Sprint(schemaOf(typ)); got != want {
			t.Errorf("%v: got %s, want %s", typ, got, want)
		}
	}
}
