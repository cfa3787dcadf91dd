package codec

import (
	"encoding/binary"
	"math"
)

// A number describes a numeric kind. Its size is zero for any other kind.
type number struct {
	class class
	size  int
}

type class uint8

const (
	unsigned class = iota // an integer's class is its number of sign bits
	signed
	float
	floatPair // a complex number
)

func (k kind) number() number {
	switch k {
	case "int8":
		return number{signed, 1}
	case "int16":
		return number{signed, 2}
	case "int32":
		return number{signed, 4}
	case "int64":
		return number{signed, 8}
	case "uint8":
		return number{unsigned, 1}
	case "uint16":
		return number{unsigned, 2}
	case "uint32":
		return number{unsigned, 4}
	case "uint64":
		return number{unsigned, 8}
	case "float32":
		return number{float, 4}
	case "float64":
		return number{float, 8}
	case "complex64":
		return number{floatPair, 8}
	case "complex128":
		return number{floatPair, 16}
	}
	return number{}
}

// half is either part of a complex number.
func (n number) half() number { return number{float, n.size / 2} }

func (n number) signBit() uint64 { return 1 << (8*n.size - 1) }

func (n number) integer() bool { return n.size > 0 && n.class <= signed }

// flip is the sign bit of a signed integer, and zero for an unsigned one.
func (n number) flip() uint64 { return uint64(n.class) << ((8*n.size - 1) & 63) }

// widens reports whether to is larger than n and holds each of its values.
func (n number) widens(to number) bool {
	return n.size > 0 && to.size > n.size &&
		(to.class == n.class || n.class == unsigned && to.class == signed || n.integer() && to.class == float)
}

// widen converts src, an n, into dst, a to. Both are little-endian.
func (n number) widen(to number, dst, src []byte) {
	switch {
	case n.class == floatPair:
		n.half().widen(to.half(), dst[:8], src[:4])
		n.half().widen(to.half(), dst[8:], src[4:])
	case n.class == float:
		putBits(dst, math.Float64bits(n.float(src)))
	case to == number{float, 4}:
		putBits(dst, uint64(math.Float32bits(float32(n.int(src)))))
	case to.class == float:
		putBits(dst, math.Float64bits(float64(n.int(src))))
	default:
		putBits(dst, uint64(n.int(src)))
	}
}

func (n number) int(b []byte) int64 {
	if n.class == unsigned {
		return int64(getBits(b))
	}
	return int64(getBits(b) ^ n.signBit() - n.signBit())
}

func (n number) float(b []byte) float64 {
	if n.size == 4 {
		return float64(math.Float32frombits(uint32(getBits(b))))
	}
	return math.Float64frombits(getBits(b))
}

// getBits reads a little-endian number of 1, 2, 4 or 8 bytes.
func getBits(b []byte) uint64 {
	switch len(b) {
	case 8:
		return binary.LittleEndian.Uint64(b)
	case 4:
		return uint64(binary.LittleEndian.Uint32(b))
	case 2:
		return uint64(binary.LittleEndian.Uint16(b))
	}
	return uint64(b[0])
}

func putBits(b []byte, x uint64) {
	for i := range b {
		b[i] = byte(x >> (8 * i))
	}
}
