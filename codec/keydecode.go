package codec

import (
	"bytes"
	"math"
)

// keyToValue appends the value encoding of the first key in src to dst, and
// says how many bytes it read. Decoding and JSON then need no second version.
func (f *format) keyToValue(dst, src []byte) ([]byte, int, error) {
	var r keyReader
	r.src = src
	start := len(dst)
	if f.counted {
		dst = append(dst, 0)
	}
	dst = r.value(dst, f, 0)
	if f.counted {
		dst = patchCount(dst, start, r.total)
	}
	return dst, r.pos, r.err
}

type keyReader struct {
	reader
	total int // length of the strings read
}

func (r *keyReader) value(dst []byte, f *format, i int) []byte {
	n := &f.Nodes[i]
	if num := n.Kind.number(); num.size > 0 {
		return r.number(dst, num)
	}
	switch {
	case n.Kind == kindString:
		dst, size := r.unescape(dst, 0)
		r.total += size
		return dst
	case n.empty():
		dst = append(dst, r.tag(0))
	case n.Kind == kindStruct:
		for k := 0; k < len(n.Fields) && r.err == nil; k++ {
			dst = r.value(dst, f, n.Fields[k].Node)
		}
	case n.Kind == kindBool:
		dst = append(dst, r.tag(1))
	case n.Kind == kindTime:
		dst = append(r.number(r.number(dst, number{signed, 8}), number{unsigned, 4}), zoneUTC)
	case n.marshalled():
		dst, _ = r.unescape(dst, 0)
	case f.isBytes(n):
		dst, _ = r.unescape(dst, 1)
	case f.isByteArray(n):
		dst = append(dst, r.take(n.Len)...)
	case n.Kind == kindArray:
		for k := 0; k < n.Len && r.err == nil; k++ {
			dst = r.value(dst, f, n.Elem)
		}
	case n.Kind == kindSlice:
		at, count := len(dst), 0
		dst = append(dst, 0)
		for r.descend(); r.tag(1) == 1; count++ {
			dst = r.value(dst, f, n.Elem)
		}
		r.leave()
		if count > 0 {
			dst = patchCount(dst, at, count+1)
		}
	case n.Kind == kindPointer && f.Nodes[n.Elem].marshalled():
		present := r.tag(1)
		if dst = append(dst, present); present == 1 {
			dst = r.value(dst, f, n.Elem)
		}
	default:
		r.corrupt("a key holds no " + string(n.Kind))
	}
	return dst
}

// number undoes appendOrdered.
func (r *keyReader) number(dst []byte, n number) []byte {
	if n.class == floatPair {
		return r.number(r.number(dst, n.half()), n.half())
	}
	var x uint64
	for _, b := range r.take(n.size) {
		x = x<<8 | uint64(b)
	}
	switch {
	case n.class == signed, n.class == float && x&n.signBit() != 0:
		x ^= n.signBit()
	case n.class == float && x == 0:
		x = math.MaxUint64 >> (65 - 8*n.size) // a NaN
	case n.class == float:
		x = ^x
	}
	for i := range n.size {
		dst = append(dst, byte(x>>(8*i)))
	}
	return dst
}

// unescape copies escaped text to dst after its length, which is raised by
// bias unless it is zero.
func (r *keyReader) unescape(dst []byte, bias int) (_ []byte, size int) {
	at := len(dst)
	dst = append(dst, 0)
	for r.err == nil {
		text, rest, _ := bytes.Cut(r.src[r.pos:], []byte{0})
		if len(rest) == 0 || rest[0] != escapedEnd && rest[0] != escapedZero {
			r.corrupt("bad string")
			break
		}
		r.pos += len(text) + 2
		if dst = append(dst, text...); rest[0] == escapedEnd {
			break
		}
		dst = append(dst, 0)
	}
	if size = len(dst) - at - 1; size > 0 {
		dst = patchCount(dst, at, size+bias)
	}
	return dst, size
}

// cutUnescaped splits off escaped text in the usual case that it has no zeros.
func cutUnescaped(src []byte) (text, rest []byte, ok bool) {
	i := bytes.IndexByte(src, 0)
	if i < 0 || i+1 == len(src) || src[i+1] != escapedEnd {
		return nil, nil, false
	}
	return src[:i], src[i+2:], true
}
