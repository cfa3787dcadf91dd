package benchmarks

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weir-stream/weir/connectors/files"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/runtime"
)

// jsonLines decodes bids from files, and counts them.
func jsonLines(in *input) runtime.Stream[row] {
	return countBids(read(in, "bids", files.Source(in.bidFolder(), format.JSON[bid]())), 0)
}

func (in *input) bidFolder() string { return filepath.Join(in.config.Dir, "bids") }

// writeBids writes each split's bids to a file.
func writeBids(in *input) error {
	err := os.MkdirAll(in.bidFolder(), 0o777)
	for split := uint64(0); split < splits && err == nil; split++ {
		err = writeSplit(in, split)
	}
	return err
}

func writeSplit(in *input, split uint64) error {
	file, err := os.Create(filepath.Join(in.bidFolder(), fmt.Sprint(split, ".jsonl")))
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(file, 1<<20)
	lines := json.NewEncoder(buffer)
	var b bid
	for i := uint64(0); i < uint64(in.config.Events) && err == nil; i++ {
		if isBid(i) && i/blockEvents%splits == split {
			b = in.bid(i)
			err = lines.Encode(&b)
		}
	}
	// Unsynced, the file would go to disk while the clock runs.
	return errors.Join(err, buffer.Flush(), file.Sync(), file.Close())
}
