package codec

import (
	"encoding/binary"
	"math"
	"strings"
	"time"
	"unsafe"
)

// A keyPlan is like a plan, but no two numbers merge: each is reordered.
type keyPlan struct {
	ops  []keyOp
	size int
}

type keyOp struct {
	code opcode // opCopy stands for one number, and opBytes for an array of bytes
	off  uintptr
	num  number
	n    int
	elem *keyPlan
	self *marshaller
}

// word reports whether o is a 64-bit integer.
func (o *keyOp) word() bool { return o.num.size == 8 && o.num.integer() }

type keyPlans map[int]*keyPlan

func (ps keyPlans) of(s *schema, i int) *keyPlan {
	if ps[i] == nil {
		ps[i] = &keyPlan{size: int(s.types[i].Size())}
		ps.emit(ps[i], s, i, 0)
	}
	return ps[i]
}

func (ps keyPlans) emit(p *keyPlan, s *schema, i int, off uintptr) {
	n := &s.Nodes[i]
	o := keyOp{off: off, num: n.Kind.number(), n: n.Len}
	switch {
	case n.empty():
		o.code = opEmpty
	case n.Kind == kindStruct:
		for k, f := range n.Fields {
			ps.emit(p, s, f.Node, off+s.types[i].fields[k].Offset)
		}
		return
	case n.Kind == kindBool:
		o.num = kindByte.number()
	case n.Kind == kindString, s.isBytes(n): // a slice starts as a string does
		o.code = opString
	case n.Kind == kindTime:
		o.code = opTime
	case n.marshalled():
		o.code, o.self = opMarshal, newMarshaller(s.types[i].Type)
	case s.isByteArray(n):
		o.code = opBytes
	case n.Kind == kindArray:
		o.code, o.elem = opArray, ps.of(s, n.Elem)
	case n.Kind == kindSlice:
		o.code, o.elem = opSlice, ps.of(s, n.Elem)
	case n.Kind == kindPointer:
		o.code, o.elem = opPointer, ps.of(s, n.Elem)
	case o.num.class == floatPair:
		o.num = o.num.half()
		p.ops = append(p.ops, o)
		o.off += uintptr(o.num.size)
	}
	p.ops = append(p.ops, o)
}

func (pl *keyPlan) append(dst []byte, base unsafe.Pointer, t trail) (_ []byte, err error) {
	for i := 0; i < len(pl.ops) && err == nil; i++ {
		o := &pl.ops[i]
		p := unsafe.Add(base, o.off)
		switch o.code {
		case opCopy:
			switch {
			case o.word():
				dst = binary.BigEndian.AppendUint64(dst, *(*uint64)(p)^o.num.flip())
			case o.num.size == 4 && o.num.integer():
				dst = binary.BigEndian.AppendUint32(dst, *(*uint32)(p)^uint32(o.num.flip()))
			default:
				dst = o.num.appendOrdered(dst, bytesAt(p, o.num.size))
			}
		case opString:
			dst = appendEscaped(dst, *(*string)(p))
		case opBytes:
			dst = append(dst, bytesAt(p, o.n)...)
		case opTime:
			at := (*time.Time)(p)
			dst = binary.BigEndian.AppendUint64(dst, uint64(at.Unix())^1<<63)
			dst = binary.BigEndian.AppendUint32(dst, uint32(at.Nanosecond()))
		case opEmpty:
			dst = append(dst, 0)
		case opMarshal:
			dst, err = o.self.append(dst, p, escaped)
		case opPointer:
			if to := *(*unsafe.Pointer)(p); to == nil {
				dst = append(dst, 0)
			} else {
				dst, err = o.elem.append(append(dst, 1), to, t)
			}
		case opArray:
			for k := 0; k < o.n && err == nil; k++ {
				dst, err = o.elem.append(dst, unsafe.Add(p, k*o.elem.size), t)
			}
		case opSlice:
			dst, err = o.appendSlice(dst, (*sliceHeader)(p), t)
		}
	}
	return dst, err
}

func (o *keyOp) appendSlice(dst []byte, s *sliceHeader, t trail) ([]byte, error) {
	t, err := t.enter(step{unsafe.Pointer(o), s.data, s.len})
	for i := 0; i < s.len && err == nil; i++ {
		dst, err = o.elem.append(append(dst, 1), unsafe.Add(s.data, i*o.elem.size), t)
	}
	return append(dst, 0), err
}

// appendOrdered adds the little-endian number b as bytes that sort as it does.
func (n number) appendOrdered(dst, b []byte) []byte {
	x := getBits(b)
	switch n.class {
	case signed:
		x ^= n.signBit()
	case float:
		switch f := n.float(b); {
		case math.IsNaN(f):
			x = 0
		case f < 0:
			x = ^x
		default: // -0 has the bit already, and so joins 0
			x |= n.signBit()
		}
	}
	for i := n.size - 1; i >= 0; i-- {
		dst = append(dst, byte(x>>(8*i)))
	}
	return dst
}

const (
	escapedZero = 0xFF // after a zero byte: the text had a zero here
	escapedEnd  = 0x01 // after a zero byte: the text ends
)

func appendEscaped(dst []byte, s string) []byte {
	for {
		i := strings.IndexByte(s, 0)
		if i < 0 {
			return append(append(dst, s...), 0, escapedEnd)
		}
		dst, s = append(append(dst, s[:i]...), 0, escapedZero), s[i+1:]
	}
}
