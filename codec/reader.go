package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrCorrupt is wrapped by errors about bytes that do not fit their shape.
var ErrCorrupt = errors.New("bytes are corrupt or of another shape")

// A reader consumes untrusted bytes. It keeps its first error, after which
// there is nothing left to read.
type reader struct {
	src   []byte
	pos   int
	text  int // bytes of strings yet to come, or -1 if they were not counted
	spare int // bytes of src that no count has claimed yet
	depth int
	err   error
}

// begin starts on a value of format f.
func (r *reader) begin(f *format) {
	r.text, r.spare = -1, len(r.src)
	if f.counted {
		r.text = r.count()
	}
}

// end finishes a value and returns the first error.
func (r *reader) end() error {
	if r.text > 0 {
		r.corrupt("strings are shorter than their total")
	}
	return r.err
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err, r.pos = err, len(r.src)
	}
}

func (r *reader) corrupt(what string) {
	if r.err == nil {
		r.fail(fmt.Errorf("%w: %s at byte %d", ErrCorrupt, what, r.pos))
	}
}

// take returns the next n bytes, or nil if there are fewer.
func (r *reader) take(n int) []byte {
	if n > len(r.src)-r.pos {
		r.corrupt("unexpected end")
		return nil
	}
	r.pos += n
	return r.src[r.pos-n : r.pos]
}

// tag reads a byte that may not exceed limit.
func (r *reader) tag(limit byte) byte {
	b := r.take(1)
	if b == nil || b[0] > limit {
		r.corrupt("bad flag")
		return 0
	}
	return b[0]
}

// count reads a count, which is never more than the bytes from here on.
func (r *reader) count() int {
	left := r.src[r.pos:]
	x, n := binary.Uvarint(left)
	if n <= 0 || x > uint64(len(left)) {
		r.corrupt("bad length")
		return 0
	}
	r.pos += n
	return int(x)
}

func (r *reader) string() []byte {
	b := r.take(r.count())
	if r.text >= 0 {
		if len(b) > r.text {
			r.corrupt("strings are longer than their total")
			return nil
		}
		r.text -= len(b)
	}
	return b
}

// enter opens a pointer, slice or map whose entries take at least least bytes
// each. Unless it is nil or bad, the caller reads n entries and calls leave.
//
// Entries claim their bytes up front, so nested counts cannot each promise the
// same input, and memory stays in proportion to it.
func (r *reader) enter(pointer bool, least int) (n int, ok bool) {
	if pointer {
		n, ok = 1, r.tag(1) == 1
	} else {
		n = r.count() - 1
		ok = n >= 0
	}
	if !ok {
		return 0, false
	}
	if n > r.spare || n*least > r.spare {
		r.corrupt("bad length")
		return 0, false
	}
	r.spare -= n * least
	return n, r.descend()
}

func (r *reader) descend() bool {
	if r.depth++; r.depth > maxDepth {
		r.corrupt("nesting too deep")
	}
	return r.err == nil
}

func (r *reader) leave() { r.depth-- }

// enterNode is enter for a node of f.
func (r *reader) enterNode(f *format, n *node) (int, bool) {
	least := f.sizes[n.Elem].least
	if n.Kind == kindMap {
		least += f.sizes[n.Key].least
	}
	return r.enter(n.Kind == kindPointer, least)
}

// bytes reads a []byte, which is nil only if it was stored so or is bad.
func (r *reader) bytes() []byte {
	if n := r.count(); n > 0 {
		return r.take(n - 1)
	}
	return nil
}

// skip passes over a value of node i.
func (r *reader) skip(f *format, i int) {
	switch n := &f.Nodes[i]; {
	case n.Kind == kindString:
		r.string()
	case n.Kind == kindTime:
		r.time()
	case n.marshalled():
		r.take(r.count())
	case f.isBytes(n):
		r.bytes()
	case n.empty():
		r.tag(0)
	case n.Kind == kindStruct:
		for k := 0; k < len(n.Fields) && r.err == nil; k++ {
			r.skip(f, n.Fields[k].Node)
		}
	case n.Kind == kindArray:
		r.skipEntries(f, n, n.Len)
	case n.Kind == kindSlice, n.Kind == kindMap, n.Kind == kindPointer:
		if count, ok := r.enterNode(f, n); ok {
			r.skipEntries(f, n, count)
			r.leave()
		}
	default:
		r.take(f.sizes[i].least)
	}
}

func (r *reader) skipEntries(f *format, n *node, count int) {
	for ; count > 0 && r.err == nil; count-- {
		if n.Kind == kindMap {
			r.skip(f, n.Key)
		}
		r.skip(f, n.Elem)
	}
}
