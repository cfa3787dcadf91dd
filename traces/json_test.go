package traces

import (
	"encoding/json"
	"math"
	"reflect"
	"testing"
	"time"
)

func TestSpanSurvivesJSON(t *testing.T) {
	start := time.Date(2030, 1, 2, 3, 4, 5, 6, time.UTC)
	want := Span{
		Scope: "scope", Name: "root", Start: start, End: start.Add(1500 * time.Microsecond), Failure: "a \"b\"\n",
		Attributes: []Attribute{
			String("<job_name>", "a&b"), Int("big", math.MaxInt64), String("digits", "12"),
			Float("huge", 1e300), Int("negative", -1), Float("whole", 2),
		},
		Children: []Span{{Name: "child", Children: []Span{{Name: "grandchild", Start: start, End: start}}}},
	}
	data, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	var got Span
	if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%s\nreads as %+v, %v\nwant     %+v", data, got, err, want)
	}
}

func TestLineWithoutTimes(t *testing.T) {
	const line = `{"span":"Checkpoint","scope":"s","ms":402,"attributes":{"<job_name>":"j","checkpointId":3}}`
	var s Span
	if err := json.Unmarshal([]byte(line), &s); err != nil {
		t.Fatal(err)
	}
	if id, ok := s.Int("checkpointId"); id != 3 || !ok || !s.Start.IsZero() || s.Duration() != 402*time.Millisecond {
		t.Errorf("read %+v", s)
	}
	if again, err := s.MarshalJSON(); string(again) != line {
		t.Errorf("written again as %s, %v", again, err)
	}
}

func TestValuesThatJSONLacksBecomeText(t *testing.T) {
	got, err := Span{Attributes: []Attribute{Float("a", math.NaN()), Float("b", math.Inf(-1)), {Key: "c"}}}.MarshalJSON()
	if want := `{"span":"","scope":"","ms":0,"attributes":{"a":"NaN","b":"-Inf","c":""}}`; string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestOtherLinesAreRefused(t *testing.T) {
	for _, line := range []string{
		`{"workload":"q5"}`,
		`{"span":"a","children":[{}]}`,
		`{"span":"a","start":"noon"}`,
		`{"span":"a","attributes":{"k":true}}`,
		`{"span":"a","attributes":{"k":null}}`,
		`{"span":"a","attributes":{"k":[1]}}`,
		`{"span":"a","attributes":{"k":9223372036854775808}}`,
	} {
		if err := json.Unmarshal([]byte(line), new(Span)); err == nil {
			t.Errorf("%s was accepted", line)
		}
	}
}

func TestLookupIsTypedAndTakesTheLaterValue(t *testing.T) {
	s := Span{Attributes: []Attribute{Int("k", 1), Float("k", 2)}}
	_, isInt := s.Int("k")
	_, found := s.Text("absent")
	if v, ok := s.Float("k"); v != 2 || !ok || isInt || found {
		t.Errorf("Float = %v, %v; Int found = %v; absent found = %v", v, ok, isInt, found)
	}
}
