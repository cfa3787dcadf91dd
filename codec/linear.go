package codec

import (
	"encoding/binary"
	"unsafe"
)

// Most records are structs of numbers and strings. Their plans are linear:
// they need no recursion and cannot fail to encode, so they get tighter loops.

// appendLinear is encode for a linear program.
func (pr *program) appendLinear(dst []byte, base unsafe.Pointer) []byte {
	if pr.stored.counted {
		dst = appendCount(dst, textLen(base, pr.strings))
	}
	for i := range pr.ops {
		o := &pr.ops[i]
		if p := unsafe.Add(base, o.off); o.code == opString {
			dst = appendString(dst, *(*string)(p))
		} else {
			dst = append(dst, bytesAt(p, o.n)...)
		}
	}
	return dst
}

// readLinear is decode for a linear program. It gives up on bad bytes, and
// leaves the explaining to decode.
func (pr *program) readLinear(src []byte, base unsafe.Pointer) (rest []byte, ok bool) {
	var arena []byte
	if len(pr.strings) > 0 {
		text, width := binary.Uvarint(src)
		if width <= 0 || text > uint64(len(src)) {
			return nil, false
		}
		if arena = make([]byte, text); pr.stored.counted { // else the value is this one string
			src = src[width:]
		}
	}
	for i := range pr.ops {
		o := &pr.ops[i]
		p := unsafe.Add(base, o.off)
		if o.code == opCopy {
			if o.n > len(src) || !o.validBools(src[:o.n]) {
				return nil, false
			}
			src = src[copy(bytesAt(p, o.n), src):]
			continue
		}
		n, width := binary.Uvarint(src)
		if width <= 0 || n > uint64(min(len(arena), len(src)-width)) {
			return nil, false
		}
		if src = src[width:]; n > 0 {
			copy(arena, src[:n])
			*(*string)(p) = asString(arena[:n])
			arena, src = arena[n:], src[n:]
		}
	}
	return src, len(arena) == 0
}
