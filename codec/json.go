package codec

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"strconv"
	"time"
)

// AppendJSON adds the first value in src to dst as JSON, and returns the bytes
// after it. On error it returns dst at its old length.
//
// It writes what encoding/json would, and finds a form for the rest: NaN and
// infinities are strings, a complex number is a pair, and a map's key that is
// not a string is its own JSON as a string. A type that marshals itself is its
// bytes in hex, except for [netip.Addr] and [big.Int].
func (s Shape) AppendJSON(dst, src []byte) (out, rest []byte, err error) {
	f, err := s.check()
	if err != nil {
		return dst, nil, fmt.Errorf("print value: %w", err)
	}
	out, n, err := f.print(dst, src)
	if err != nil {
		return dst, nil, fmt.Errorf("print value: %w", err)
	}
	return out, src[n:], nil
}

// AppendKeyJSON is AppendJSON for bytes written by [Key.Append].
func (s Shape) AppendKeyJSON(dst, src []byte) (out, rest []byte, err error) {
	var value []byte
	var n int
	f, err := s.check()
	if err == nil {
		value, n, err = f.keyToValue(nil, src)
	}
	if err == nil {
		out, _, err = f.print(dst, value)
	}
	if err != nil {
		return dst, nil, fmt.Errorf("print key: %w", err)
	}
	return out, src[n:], nil
}

type printer struct {
	reader
	format *format
	out    []byte
	inKey  bool
}

func (f *format) print(dst, src []byte) ([]byte, int, error) {
	p := printer{reader: reader{src: src}, format: f, out: dst}
	p.begin(f)
	p.value(0)
	return p.out, p.pos, p.end()
}

func (p *printer) raw(s string) { p.out = append(p.out, s...) }

// put prints a string, bool, []byte or finite number, none of which can fail.
func (p *printer) put(v any) {
	b, _ := json.Marshal(v)
	p.out = append(p.out, b...)
}

func (p *printer) value(i int) {
	switch n := &p.format.Nodes[i]; {
	case n.Kind == kindBool:
		p.put(p.tag(1) == 1)
	case n.Kind == kindString:
		p.put(string(p.string()))
	case n.Kind == kindTime:
		s := p.time()
		p.put(s.instant().In(time.FixedZone("", int(s.offset))).Format(time.RFC3339Nano))
	case n.marshalled():
		p.marshalled(n.Name, p.take(p.count()))
	case p.format.isBytes(n):
		p.put(p.bytes())
	case n.Kind == kindStruct, n.Kind == kindArray:
		if n.empty() {
			p.tag(0)
		}
		if n.Kind == kindArray {
			p.entries(n, n.Len)
		} else {
			p.entries(n, len(n.Fields))
		}
	case n.Kind == kindSlice, n.Kind == kindMap, n.Kind == kindPointer:
		count, ok := p.enterNode(p.format, n)
		if !ok {
			p.raw("null")
			return
		}
		if n.Kind == kindPointer {
			p.value(n.Elem)
		} else {
			p.entries(n, count)
		}
		p.leave()
	default:
		p.number(n.Kind.number())
	}
}

func (p *printer) entries(n *node, count int) {
	brackets := "[]"
	if n.Kind == kindStruct || n.Kind == kindMap {
		brackets = "{}"
	}
	p.raw(brackets[:1])
	for i := 0; i < count && p.err == nil; i++ {
		if i > 0 {
			p.raw(",")
		}
		elem := n.Elem
		switch n.Kind {
		case kindStruct:
			p.put(n.Fields[i].Name)
			p.raw(":")
			elem = n.Fields[i].Node
		case kindMap:
			p.mapKey(n.Key)
			p.raw(":")
		}
		p.value(elem)
	}
	p.raw(brackets[1:])
}

func (p *printer) mapKey(i int) {
	if p.inKey { // no Go type has one, and each level would double the quoting
		p.corrupt("a map within a map's key")
		return
	}
	at := len(p.out)
	p.inKey = true
	p.value(i)
	p.inKey = false
	if key := p.out[at:]; p.err == nil && key[0] != '"' {
		p.out = p.out[:at]
		p.put(string(key))
	}
}

func (p *printer) number(n number) {
	if n.class == floatPair {
		p.raw("[")
		p.number(n.half())
		p.raw(",")
		p.number(n.half())
		p.raw("]")
		return
	}
	switch b := p.take(n.size); {
	case b == nil:
	case n.class == signed:
		p.out = strconv.AppendInt(p.out, n.int(b), 10)
	case n.class == unsigned:
		p.out = strconv.AppendUint(p.out, getBits(b), 10)
	case math.IsNaN(n.float(b)) || math.IsInf(n.float(b), 0):
		p.put(fmt.Sprint(n.float(b)))
	case n.size == 4:
		p.put(float32(n.float(b)))
	default:
		p.put(n.float(b))
	}
}

func (p *printer) marshalled(name string, data []byte) {
	var addr netip.Addr
	var integer big.Int
	switch {
	case name == "net/netip.Addr" && addr.UnmarshalBinary(data) == nil:
		p.put(addr)
	case name == "math/big.Int" && integer.GobDecode(data) == nil:
		p.put(&integer)
	default:
		p.put(hex.EncodeToString(data))
	}
}
