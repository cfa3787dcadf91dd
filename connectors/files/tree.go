package files

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/weir-stream/weir/internal/bucket"
)

// A tree is the files at a source's location, under slash-separated names.
// A file that is not there gives fs.ErrNotExist.
type tree interface {
	list(ctx context.Context) (map[string]stamp, error)
	stat(ctx context.Context, name string) (stamp, error)
	open(ctx context.Context, name string, offset int64) (io.ReadCloser, error)
	// show returns a name as the user would write it.
	show(name string) string
	close() error
}

func openTree(ctx context.Context, location string) (tree, error) {
	b, err := bucket.Open(ctx, location)
	if err != nil {
		return nil, err
	}
	defer b.Close()
	if path, local := b.Path(""); local {
		return openDisk(path)
	}
	return openCloud(ctx, location)
}

// A glob selects files by the elements of their names. All that is visible below
// a selected folder is selected, so the empty glob selects the whole tree.
type glob []string

func isPattern(element string) bool { return strings.ContainsAny(element, "*?[") }

func (g glob) check() error {
	for _, element := range g {
		if _, err := path.Match(element, ""); err != nil {
			return fmt.Errorf("input: %q is neither a file nor a valid pattern (close each [ with ])", element)
		}
	}
	return nil
}

// selects reports whether g selects the file name or, if it is a folder, may select files in it.
func (g glob) selects(name string, folder bool) bool {
	if name == "" {
		return folder || len(g) == 0
	}
	first, rest, _ := strings.Cut(name, "/")
	switch {
	case len(g) == 0:
		return !hidden(first) && g.selects(rest, folder)
	case g[0] == "**":
		return g[1:].selects(name, folder) || !hidden(first) && g.selects(rest, folder)
	}
	matches, _ := path.Match(g[0], first)
	return (matches || g[0] == first) && (!hidden(first) || hidden(g[0])) && g[1:].selects(rest, folder)
}
