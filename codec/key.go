package codec

import (
	"encoding/binary"
	"fmt"
	"reflect"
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
	pair    bool      // two 64-bit integers
	flip    [2]uint64 // the integers' sign bits
	scratch *pool[[]byte]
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
	k := &Key[K]{
		values: c, plan: keyPlans{}.of(c.schema, 0), text: root == kindString,
		scratch: newPool(func() *[]byte { return new([]byte) }),
	}
	switch ops := k.plan.ops; {
	case root.number().integer():
		k.integer, k.flip[0] = true, root.number().flip()
	case len(ops) == 2 && ops[0].word() && ops[1].word():
		k.pair, k.flip = true, [2]uint64{ops[0].num.flip(), ops[1].num.flip()}
	}
	return k, nil
}

// Append adds the encoding of key to dst. It allocates only to grow dst, or
// within a type's own marshalling. On error it returns dst at its old length.
func (k *Key[K]) Append(dst []byte, key K) ([]byte, error) {
	p := unsafe.Pointer(&key)
	// The sizes are constants, so each instantiation keeps two cases at most.
	switch size := unsafe.Sizeof(key); {
	case size == 8 && k.integer:
		return binary.BigEndian.AppendUint64(dst, *(*uint64)(p)^k.flip[0]), nil
	case size == 4 && k.integer:
		return binary.BigEndian.AppendUint32(dst, *(*uint32)(p)^uint32(k.flip[0])), nil
	case size == 2 && k.integer:
		return binary.BigEndian.AppendUint16(dst, *(*uint16)(p)^uint16(k.flip[0])), nil
	case size == 1 && k.integer:
		return append(dst, *(*uint8)(p)^uint8(k.flip[0])), nil
	case size == unsafe.Sizeof("") && k.text:
		return appendEscaped(dst, *(*string)(p)), nil
	case size == 16 && k.pair:
		words := (*[2]uint64)(p)
		return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, words[0]^k.flip[0]), words[1]^k.flip[1]), nil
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
		*(*uint64)(p) = binary.BigEndian.Uint64(src) ^ k.flip[0]
		return key, src[8:], nil
	case size == 16 && k.pair && len(src) >= 16:
		*(*[2]uint64)(p) = [2]uint64{binary.BigEndian.Uint64(src) ^ k.flip[0], binary.BigEndian.Uint64(src[8:]) ^ k.flip[1]}
		return key, src[16:], nil
	case size == unsafe.Sizeof("") && k.text:
		if text, rest, ok := cutUnescaped(src); ok {
			*(*string)(p) = string(text)
			return key, rest, nil
		}
	}
	buf := k.scratch.get()
	defer k.scratch.put(buf)
	value, n, err := k.values.schema.keyToValue((*buf)[:0], src)
	*buf = value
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
