package codec

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"
	"unsafe"
)

type encoder struct {
	text int // total length of the strings written
	err  error
}

func (pr *program) encode(dst []byte, p unsafe.Pointer) ([]byte, error) {
	var e encoder
	start := len(dst)
	if pr.stored.counted {
		dst = append(dst, 0)
	}
	dst = e.value(dst, pr.plan, p, trail{})
	if e.err != nil {
		return dst[:start], fmt.Errorf("encode %v: %w", pr.typ, e.err)
	}
	if pr.stored.counted {
		dst = patchCount(dst, start, e.text)
	}
	return dst, nil
}

func appendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func appendString(dst []byte, s string) []byte { return append(appendCount(dst, len(s)), s...) }

// patchCount writes n over the byte reserved at dst[at], making room if needed.
func patchCount(dst []byte, at, n int) []byte {
	if n < 0x80 {
		dst[at] = byte(n)
		return dst
	}
	var buf [binary.MaxVarintLen64]byte
	return slices.Replace(dst, at, at+1, appendCount(buf[:0], n)...)
}

func (e *encoder) value(dst []byte, pl *plan, base unsafe.Pointer, t trail) []byte {
	for i := range pl.ops {
		o := &pl.ops[i]
		p := unsafe.Add(base, o.off)
		switch o.code {
		case opCopy:
			if o.n == 8 {
				dst = binary.LittleEndian.AppendUint64(dst, binary.LittleEndian.Uint64((*[8]byte)(p)[:]))
			} else {
				dst = append(dst, bytesAt(p, o.n)...)
			}
		case opString:
			s := *(*string)(p)
			e.text += len(s)
			dst = appendString(dst, s)
		case opTime:
			dst = appendTime(dst, *(*time.Time)(p))
		case opEmpty:
			dst = append(dst, 0)
		default:
			if dst = e.compound(dst, o, p, t); e.err != nil {
				return dst
			}
		}
	}
	return dst
}

func (e *encoder) compound(dst []byte, o *op, p unsafe.Pointer, t trail) []byte {
	switch o.code {
	case opArray:
		return e.elements(dst, o.elem, p, o.n, t)
	case opMarshal:
		dst, e.err = o.self.append(dst, p, prefixed)
		return dst
	}
	// A pointer, a map and a slice all start with an address that may be nil.
	to, n := *(*unsafe.Pointer)(p), 0
	if to == nil {
		return append(dst, 0)
	}
	if o.code == opBytes || o.code == opSlice {
		n = (*sliceHeader)(p).len
	}
	if o.code == opBytes {
		return append(appendCount(dst, n+1), bytesAt(to, n)...)
	}
	if t, e.err = t.enter(step{unsafe.Pointer(o), to, n}); e.err != nil {
		return dst
	}
	switch o.code {
	case opSlice:
		return e.elements(appendCount(dst, n+1), o.elem, to, n, t)
	case opPointer:
		return e.value(append(dst, 1), o.elem, to, t)
	}
	c := o.cursors.get().open(to)
	dst = appendCount(dst, c.m.Len()+1)
	for e.err == nil && c.next() {
		if dst = e.value(dst, o.key, c.keyp, t); e.err == nil {
			dst = e.value(dst, o.elem, c.elemp, t)
		}
	}
	c.close()
	return dst
}

func (e *encoder) elements(dst []byte, elem *plan, p unsafe.Pointer, n int, t trail) []byte {
	if elem.plain {
		return append(dst, bytesAt(p, n*elem.size)...)
	}
	for i := 0; i < n && e.err == nil; i++ {
		dst = e.value(dst, elem, unsafe.Add(p, i*elem.size), t)
	}
	return dst
}
