package codec

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// Hash returns the hash of an encoded key. It decides where state is stored,
// so it never changes: it is XXH3, 64 bits, with no seed.
func Hash(key []byte) uint64 { return xxh3.Hash(key) }

// A Key encodes and decodes keys of type K.
//
// Equal keys encode alike: -0 as 0, every NaN as one that sorts first, a time
// as its instant, a nil slice as an empty one. No encoding is a prefix of
// another, and encodings sort as their keys do, field by field. A type that
// marshals itself sorts by its bytes, and must give equal values equal bytes.
type Key[K any] struct {
	integer bool
	text    bool
	flip    uint64 // an integer's sign bit
	plan    *keyPlan
	values  *Codec[K]
}

// KeyFor builds the key encoding of K. It refuses maps, and pointers to
// anything but a type that marshals itself.
func KeyFor[K any]() (*Key[K], error) {
	c, err := newCodec[K](asKey)
	if err != nil {
		return nil, fmt.Errorf("use %v as a key: %w", reflect.TypeFor[K](), err)
	}
	root := c.schema.Nodes[0].Kind
	num := root.number()
	k := &Key[K]{values: c, plan: keyPlans{}.of(c.schema, 0), text: root == kindString}
	k.integer = num.size > 0 && (num.class == signed || num.class == unsigned)
	if num.class == signed {
		k.flip = num.signBit()
	}
	return k, nil
}

// Append adds the encoding of key to dst. It allocates only to grow dst, or
// within a type's own marshalling. On error it returns dst at its old length.
func (k *Key[K]) Append(dst []byte, key K) ([]byte, error) {
	p := unsafe.Pointer(&key)
	// The sizes are constants, so each instantiation keeps one case at most.
	switch size := unsafe.Sizeof(key); {
	case size == 8 && k.integer:
		return binary.BigEndian.AppendUint64(dst, *(*uint64)(p)^k.flip), nil
	case size == 4 && k.integer:
		return binary.BigEndian.AppendUint32(dst, *(*uint32)(p)^uint32(k.flip)), nil
	case size == 2 && k.integer:
		return binary.BigEndian.AppendUint16(dst, *(*uint16)(p)^uint16(k.flip)), nil
	case size == 1 && k.integer:
		return append(dst, *(*uint8)(p)^uint8(k.flip)), nil
	case size == unsafe.Sizeof("") && k.text:
		return appendEscaped(dst, *(*string)(p)), nil
	}
	return k.appendAny(dst, key)
}

func (k *Key[K]) appendAny(dst []byte, key K) ([]byte, error) {
	k.values.leak.contents(&key)
	out, err := k.plan.append(dst, hide(unsafe.Pointer(&key)), trail{})
	if err != nil {
		return dst, fmt.Errorf("encode key %v: %w", k.values.own.typ, err)
	}
	return out, nil
}

// Decode returns the first key in src and the bytes after it. Times come back
// in UTC and empty slices as nil.
func (k *Key[K]) Decode(src []byte) (key K, rest []byte, err error) {
	p := unsafe.Pointer(&key)
	switch size := unsafe.Sizeof(key); {
	case size == 8 && k.integer && len(src) >= 8:
		*(*uint64)(p) = binary.BigEndian.Uint64(src) ^ k.flip
		return key, src[8:], nil
	case size == unsafe.Sizeof("") && k.text:
		if text, rest, ok := cutUnescaped(src); ok {
			*(*string)(p) = string(text)
			return key, rest, nil
		}
	}
	var buf [128]byte
	value, n, err := k.values.schema.keyToValue(buf[:0], src)
	if err != nil {
		return key, nil, fmt.Errorf("decode key %v: %w", k.values.own.typ, err)
	}
	if _, err := k.values.Decode(value, &key); err != nil {
		return key, nil, err
	}
	return key, src[n:], nil
}

// Shape describes the bytes that Append writes, for [Shape.AppendKeyJSON].
func (k *Key[K]) Shape() Shape { return k.values.Shape() }

// A keyPlan is like a plan, but no two numbers merge: each is reordered.
type keyPlan struct {
	ops  []keyOp
	size int
}

type keyOp struct {
	code opcode // opCopy stands for one number
	off  uintptr
	num  number
	n    int
	elem *keyPlan
	self *marshaller
}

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
			if o.num.size == 8 && o.num.class != float {
				dst = binary.BigEndian.AppendUint64(dst, *(*uint64)(p)^uint64(o.num.class)<<63)
			} else {
				dst = o.num.appendOrdered(dst, bytesAt(p, o.num.size))
			}
		case opString:
			dst = appendEscaped(dst, *(*string)(p))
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
