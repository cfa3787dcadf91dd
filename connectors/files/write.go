package files

import (
	"bytes"
	"fmt"
	"io"

	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/runtime"
)

// writeBuffer is larger than a segment's own buffer, which writes then bypass.
const writeBuffer = 512 << 10

// A stager makes the segments of one subtask.
type stager struct {
	subtask     *runtime.SinkSubtask
	compression format.Compression
	compressor  io.WriteCloser
	header      []byte // as stored
	room        int64  // for records in one file
	label       label  // of the last segment
}

func newStager(s *runtime.SinkSubtask, c sinkConfig, extension string, header []byte) (*stager, error) {
	st := &stager{subtask: s, compression: c.compression}
	if len(header) > 0 {
		var stored bytes.Buffer
		if err := st.compressAll(&stored, header); err != nil {
			return nil, err
		}
		st.header = stored.Bytes()
	}
	st.room = c.size - int64(len(st.header))
	st.label.kind = kind{extension + string(c.compression), int64(len(st.header)), checksum(0, header), len(c.levels) > 0}
	return st, nil
}

// compress starts a compressed stream on w, and reuses the last one's large buffers.
func (s *stager) compress(w io.Writer) (err error) {
	if used, ok := s.compressor.(interface{ Reset(io.Writer) }); ok {
		used.Reset(w)
		return nil
	}
	s.compressor, err = s.compression.NewWriter(w)
	return err
}

func (s *stager) compressAll(w io.Writer, data []byte) error {
	if err := s.compress(w); err != nil {
		return err
	}
	if _, err := s.compressor.Write(data); err != nil {
		return err
	}
	return s.compressor.Close()
}

func (s *stager) newSegment() (*runtime.SegmentWriter, error) {
	s.label.Serial++
	segment := s.subtask.NewSegment(s.label.String())
	_, err := segment.Write(s.header)
	return segment, err
}

func unwritable(err error) error { return runtime.Permanent(fmt.Errorf("write a record: %w", err)) }

// A plainWriter stages records for one folder, as they will stand in a file.
type plainWriter[T any] struct {
	*stager
	format  format.Format[T]
	segment *runtime.SegmentWriter
	size    int64 // of the segment's records, before compression
	buffer  []byte
}

func (w *plainWriter[T]) write(v T) (err error) {
	before := len(w.buffer)
	if w.buffer, err = w.format.AppendRecord(w.buffer, v); err != nil {
		return unwritable(err)
	}
	added := int64(len(w.buffer) - before)
	if w.size += added; w.segment == nil || w.size > w.room {
		if err := w.finish(before); err != nil {
			return err
		}
		if w.segment, err = w.newSegment(); err != nil {
			return err
		}
		w.size = added
		return w.compress(w.segment)
	}
	if len(w.buffer) >= writeBuffer {
		return w.drain(len(w.buffer))
	}
	return nil
}

// drain moves the first n buffered bytes to the segment.
func (w *plainWriter[T]) drain(n int) error {
	_, err := w.compressor.Write(w.buffer[:n])
	w.buffer = append(w.buffer[:0], w.buffer[n:]...)
	return err
}

// finish ends the segment, if there is one, with the first n buffered bytes.
func (w *plainWriter[T]) finish(n int) error {
	segment := w.segment
	if segment == nil {
		return nil
	}
	w.segment = nil
	if err := w.drain(n); err != nil {
		return err
	}
	if err := w.compressor.Close(); err != nil {
		return err
	}
	return segment.Close()
}

func (w *plainWriter[T]) flush() error { return w.finish(len(w.buffer)) }
