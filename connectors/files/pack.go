package files

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/runtime"
)

// A pack is a segment with records for any number of folders, so that neither
// memory nor checkpoints grow with that number. After the header it has one
// chunk to a folder, sorted by folder: the sizes of the folder's name and of the
// records, as big-endian uint32 and uint64, and then both.
const chunkPrefix = 4 + 8

const (
	packBuffer     = 4 << 20
	folderOverhead = 96 // about what a map entry and its slice take
)

// A packWriter stages records in packs.
type packWriter[T any] struct {
	*stager
	format   format.Format[T]
	folderOf func(dst []byte, v T) ([]byte, error)

	folders  map[string]*[]byte
	buffered int

	folder, record []byte
}

func (w *packWriter[T]) write(v T) (err error) {
	if w.folder, err = w.folderOf(w.folder[:0], v); err != nil {
		return unwritable(err)
	}
	if w.record, err = w.format.AppendRecord(w.record[:0], v); err != nil {
		return unwritable(err)
	}
	records := w.folders[string(w.folder)]
	if w.buffered >= packBuffer || records != nil && int64(len(*records)+len(w.record)) > w.room {
		if err := w.flush(); err != nil {
			return err
		}
		records = nil
	}
	if records == nil {
		records = new([]byte)
		w.folders[string(w.folder)] = records
		w.buffered += len(w.folder) + folderOverhead
	}
	*records = append(*records, w.record...)
	w.buffered += len(w.record)
	return nil
}

func (w *packWriter[T]) flush() error {
	if len(w.folders) == 0 {
		return nil
	}
	var pack bytes.Buffer
	pack.Grow(w.buffered)
	w.label.Largest = 0
	for _, folder := range slices.Sorted(maps.Keys(w.folders)) {
		var prefix [chunkPrefix]byte
		at := pack.Len()
		pack.Write(prefix[:])
		pack.WriteString(folder)
		if err := w.compressAll(&pack, *w.folders[folder]); err != nil {
			return err
		}
		size := pack.Len() - at - chunkPrefix - len(folder)
		binary.BigEndian.PutUint32(pack.Bytes()[at:], uint32(len(folder)))
		binary.BigEndian.PutUint64(pack.Bytes()[at+4:], uint64(size))
		w.label.Largest = max(w.label.Largest, int64(size))
	}
	clear(w.folders)
	w.buffered = 0
	segment, err := w.newSegment()
	if err != nil {
		return err
	}
	if _, err := pack.WriteTo(segment); err != nil {
		return err
	}
	return segment.Close()
}

// A chunk is what one segment holds for one folder.
type chunk struct {
	segment      io.ReaderAt
	folder       string
	offset, size int64
	end          int64 // of the segment
}

// next moves on to a pack's next chunk, and reports whether there is one.
func (c *chunk) next() (bool, error) {
	at := c.offset + c.size
	if at == c.end {
		return false, nil
	}
	r := io.NewSectionReader(c.segment, at, c.end-at)
	var prefix [chunkPrefix]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return false, fmt.Errorf("read staged output: %w", err)
	}
	folder := make([]byte, binary.BigEndian.Uint32(prefix[:]))
	if _, err := io.ReadFull(r, folder); err != nil {
		return false, fmt.Errorf("read staged output: %w", err)
	}
	c.folder, c.offset, c.size = string(folder), at+chunkPrefix+int64(len(folder)), int64(binary.BigEndian.Uint64(prefix[4:]))
	return true, nil
}

// eachFile visits the folders that a group has records for, each with the content of its file.
func eachFile(group []runtime.Segment, k kind, visit func(folder string, content io.Reader)) error {
	chunks := make([]*chunk, len(group))
	for i, s := range group {
		r, err := s.Open()
		if err != nil {
			return err
		}
		chunks[i] = &chunk{segment: r, offset: k.HeaderSize, end: s.Size}
		if !k.Pack {
			chunks[i].size = s.Size - k.HeaderSize
		} else if _, err := chunks[i].next(); err != nil {
			return err
		}
	}
	for len(chunks) > 0 {
		folder := chunks[0].folder
		for _, c := range chunks {
			folder = min(folder, c.folder)
		}
		content := []io.Reader{io.NewSectionReader(chunks[0].segment, 0, k.HeaderSize)}
		left := chunks[:0]
		for _, c := range chunks {
			if c.folder == folder {
				content = append(content, io.NewSectionReader(c.segment, c.offset, c.size))
				if more, err := c.next(); err != nil {
					return err
				} else if !more {
					continue
				}
			}
			left = append(left, c)
		}
		chunks = left
		visit(folder, io.MultiReader(content...))
	}
	return nil
}
