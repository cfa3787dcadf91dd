package files

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weir-stream/weir/runtime"
)

func TestGroup(t *testing.T) {
	now := time.Unix(1e9, 0)
	segment := func(size int64, age time.Duration, l label) runtime.Segment {
		l.Serial = 1
		return runtime.Segment{Size: size, Started: now.Add(-age), Label: l.String()}
	}
	small, large, old := segment(10, 0, label{}), segment(linkSize, 0, label{}), segment(10, time.Minute, label{})
	headed, other := segment(15, 0, label{kind: kind{HeaderSize: 5}}), segment(10, 0, label{kind: kind{HeaderSum: 1}})
	pack := segment(1000, 0, label{kind: kind{Pack: true}, Largest: 10})
	type segments = []runtime.Segment
	for _, tc := range []struct {
		name     string
		rolling  rolling
		segments segments
		last     bool
		want     string // the length of each group
	}{
		{"small segments share a file", rolling{1 << 30, 0}, segments{small, small}, false, "[2]"},
		{"a large one stands alone, to be linked", rolling{1 << 30, 0}, segments{small, large, small, small}, false, "[1 1 2]"},
		{"unless larger files are wanted", rolling{1 << 30, time.Minute}, segments{old, large, large}, false, "[3]"},
		{"young and small waits", rolling{100, time.Minute}, segments{small, small}, false, "[]"},
		{"but not at the last checkpoint", rolling{100, time.Minute}, segments{small, small}, true, "[2]"},
		{"the oldest segment decides", rolling{100, time.Minute}, segments{small, old}, false, "[2]"},
		{"a clock set back", rolling{100, time.Minute}, segments{segment(10, -time.Hour, label{})}, false, "[1]"},
		{"full files go and the rest waits", rolling{25, time.Minute}, segments{small, small, small}, false, "[2]"},
		{"a header counts once", rolling{25, time.Minute}, segments{headed, headed, headed}, false, "[2]"},
		{"another header starts another file", rolling{100, time.Minute}, segments{small, other}, true, "[1 1]"},
		{"a pack counts by its largest folder", rolling{25, time.Minute}, segments{pack, pack, pack}, false, "[2]"},
		{"only so many wait", rolling{1 << 30, time.Minute}, slices.Repeat(segments{small}, maxJoined+1), false, "[1024]"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var got []int
			for _, group := range tc.rolling.group(tc.segments, now, tc.last) {
				got = append(got, len(group))
			}
			if fmt.Sprint(got) != tc.want {
				t.Errorf("groups of %v, want %s", got, tc.want)
			}
		})
	}
}

// A later version that named a stored segment's file differently would publish it twice.
func TestAStoredLabelKeepsItsName(t *testing.T) {
	s := runtime.Segment{ID: "1-ab-9", Checkpoint: 12, Subtask: 3, Label: `{"extension":".csv.gz","headerSize":5,"headerSum":6,"pack":true,"serial":4,"largest":7}`}
	l, err := labelOf(s)
	if got := l.name("a/", s); err != nil || l.String() != s.Label || got != "a/part-0000000012-003-000000004-1-ab-9.csv.gz" {
		t.Errorf("name %q, label %s, error %v", got, l, err)
	}
	if _, err := labelOf(runtime.Segment{Label: `{"kind":"struct"}`}); err == nil {
		t.Error("another sink's label was accepted")
	}
}

func TestDatasetsHoldNoParameters(t *testing.T) {
	for location, want := range map[string]string{
		"/data/in/":                   "file /data/in",
		"file:///data/in":             "file /data/in",
		"s3://bucket/a/b/?region=sky": "s3://bucket a/b",
	} {
		if d := datasets(location)[0]; d.Namespace+" "+d.Name != want {
			t.Errorf("%s: got %+v, want %s", location, d, want)
		}
	}
}
