package audit

import (
	"testing"
	"testing/fstest"
)

func TestCheck(t *testing.T) {
	counts := Counts{}
	counts.Add("a b\na\n")
	for _, tc := range []struct {
		name, output string
		want         Result
	}{
		{"exact in any order", "a\t2\nb\t1\na\t1\n", Result{Found: 3}},
		{"a line is lost", "a\t1\nb\t1\n", Result{Found: 2, Lost: 1}},
		{"a line is doubled", "a\t1\na\t2\na\t2\nb\t1\n", Result{Found: 4, Doubled: 1}},
		{"a word is counted twice", "a\t1\na\t2\na\t3\nb\t1\n", Result{Found: 4, Invented: 1}},
		{"state is lost", "a\t1\na\t1\nb\t1\n", Result{Found: 3, Lost: 1, Doubled: 1}},
		{"lines of something else", "a\t1\na\t2\nb\t1\nc\t1\nb\n", Result{Found: 5, Invented: 2}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			uncommitted := &fstest.MapFile{Data: []byte("a\t1\n")}
			got, err := counts.Check(fstest.MapFS{"part": {Data: []byte(tc.output)}, ".part": uncommitted, "_checkpoints/x": uncommitted})
			tc.want.Files, tc.want.Wanted = 1, 3
			if err != nil || got != tc.want || got.Exact() != (tc.name == "exact in any order") {
				t.Errorf("got %+v, exact %v, %v; want %+v", got, got.Exact(), err, tc.want)
			}
		})
	}
	if _, err := counts.Check(fstest.MapFS{"part": {Data: []byte("a\t1\na\t2\nb\t1")}}); err == nil {
		t.Error("a file that was cut off passed")
	}
}
