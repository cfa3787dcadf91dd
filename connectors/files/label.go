package files

import (
	"encoding/json"
	"fmt"
	"path"
	"regexp"

	"github.com/weir-stream/weir/runtime"
)

const filePrefix = "part-"

// published matches the names that [label.name] gives.
var published = regexp.MustCompile(`(^|/)` + filePrefix + `\d{10,}-\d{3}-\d{9,}-[^/]+$`)

// A label says all that publishing needs to know about a segment, so that a job
// whose options have changed still publishes the same files. It is stored in checkpoints.
//
// Every segment starts with the format's header, so that it can be a file as it is.
type label struct {
	kind
	Serial int `json:"serial"` // from 1, in its subtask and attempt
	// Largest is set in a pack: the most bytes that it holds for one folder.
	Largest int64 `json:"largest,omitempty"`
}

// Segments of one kind can be joined.
type kind struct {
	Extension  string `json:"extension"`
	HeaderSize int64  `json:"headerSize,omitempty"`
	HeaderSum  uint32 `json:"headerSum,omitempty"`
	Pack       bool   `json:"pack,omitempty"`
}

func (l label) String() string {
	text, _ := json.Marshal(l) // cannot fail
	return string(text)
}

func labelOf(s runtime.Segment) (l label, err error) {
	if err := json.Unmarshal([]byte(s.Label), &l); err != nil || l.Serial == 0 {
		return l, runtime.Permanent(fmt.Errorf("segment %s was staged by another kind of sink (run the old job and stop it first)", s.ID))
	}
	return l, nil
}

// name returns the name of the file that starts with segment s. The numbers
// put names in the order of writing, and the ID makes them unique.
func (l label) name(folder string, s runtime.Segment) string {
	return path.Join(folder, fmt.Sprintf("%s%010d-%03d-%09d-%s%s", filePrefix, s.Checkpoint, s.Subtask, l.Serial, s.ID, l.Extension))
}
