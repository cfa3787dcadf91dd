package codec

import (
	"net/netip"
	"reflect"
	"time"
	"unsafe"
)

// A layout lists the places in a type that lead to other memory. Unlike a
// schema it covers every field, stored or not.
type layout struct {
	typ     reflect.Type
	size    int
	strings []uintptr
	refs    []ref
}

type ref struct {
	kind      reflect.Kind // Struct stands for a type that marshals itself
	off       uintptr
	typ       reflect.Type
	key, elem *layout
	cursors   *pool[cursor]
	self      *marshaller
	path      string // from the layout's type
	hidden    bool   // behind an unexported field
	omitted   bool   // behind a field that is not stored
}

func (l *layout) flat() bool { return len(l.strings) == 0 && len(l.refs) == 0 }

// shared reports whether t points only to immutable memory that many values share.
func shared(t reflect.Type) bool {
	return isTime(t) || t == reflect.TypeFor[*time.Location]() || t == reflect.TypeFor[netip.Addr]() ||
		t.PkgPath() == "unique"
}

type layouts map[reflect.Type]*layout

func layoutOf(t reflect.Type) *layout { return layouts{}.of(t) }

func (ls layouts) of(t reflect.Type) *layout {
	if ls[t] == nil {
		ls[t] = &layout{typ: t, size: int(t.Size())}
		ls.add(ls[t], ref{typ: t})
	}
	return ls[t]
}

func (ls layouts) add(l *layout, r ref) {
	t := r.typ
	if !holds(t, true) {
		return
	}
	switch r.kind = t.Kind(); r.kind {
	case reflect.String:
		l.strings = append(l.strings, r.off)
		return
	case reflect.Struct:
		into := l
		if marshalKind(t) != "" && holds(t, false) {
			into = &layout{typ: t, size: int(t.Size())}
			r.elem, r.self = into, newMarshaller(t)
			l.refs = append(l.refs, r)
			r = ref{}
		}
		for f := range t.Fields() {
			if f.Name != "_" {
				ls.add(into, ref{
					off: r.off + f.Offset, typ: f.Type, path: r.path + "." + f.Name,
					hidden: r.hidden || !visible(f), omitted: r.omitted || f.Tag.Get(tagKey) == "-",
				})
			}
		}
		return
	case reflect.Map:
		r.key, r.elem, r.cursors = ls.of(t.Key()), ls.of(t.Elem()), newCursors(t)
	case reflect.Array, reflect.Slice, reflect.Pointer:
		r.elem = ls.of(t.Elem())
	}
	l.refs = append(l.refs, r)
}

// holds reports whether a t has memory of its own elsewhere, counting strings
// or not.
func holds(t reflect.Type, strings bool) bool {
	switch k := t.Kind(); {
	case k <= reflect.Complex128 || shared(t):
		return false
	case k == reflect.String:
		return strings
	case k == reflect.Array:
		return t.Len() > 0 && holds(t.Elem(), strings)
	case k == reflect.Struct:
		for f := range t.Fields() {
			if f.Name != "_" && holds(f.Type, strings) {
				return true
			}
		}
		return false
	}
	return true
}

const (
	footprintVisits  = 64 // bounds the values visited for one estimate
	footprintSamples = 8  // elements measured per slice
	mapOverhead      = 48
)

// textLen sums the lengths of the strings at some offsets from p.
func textLen(p unsafe.Pointer, strings []uintptr) (n int) {
	for _, off := range strings {
		n += len(*(*string)(unsafe.Add(p, off)))
	}
	return n
}

func (l *layout) footprint(p unsafe.Pointer, visits int) int {
	n := textLen(p, l.strings)
	if visits > 0 && len(l.refs) > 0 {
		n += l.refBytes(p, visits-1)
	}
	return n
}

// refBytes shares its visits among the refs, which also bounds it on a cycle.
func (l *layout) refBytes(base unsafe.Pointer, visits int) (n int) {
	if visits > 0 {
		visits = (visits + len(l.refs) - 1) / len(l.refs)
	}
	for i := range l.refs {
		r := &l.refs[i]
		p := unsafe.Add(base, r.off)
		if r.omitted {
			if r.kind == reflect.Slice {
				n += (*sliceHeader)(p).len * r.elem.size
			}
			continue
		}
		switch r.kind {
		case reflect.Struct:
			n += r.elem.footprint(p, visits+1)
		case reflect.Array:
			n += r.elem.sample(p, r.typ.Len(), visits)
		case reflect.Slice:
			s := (*sliceHeader)(p)
			n += s.len*r.elem.size + r.elem.sample(s.data, s.len, visits)
		case reflect.Pointer:
			if to := *(*unsafe.Pointer)(p); to != nil {
				n += r.elem.size + r.elem.footprint(to, visits)
			}
		case reflect.Map:
			if m := *(*unsafe.Pointer)(p); m != nil {
				n += r.mapBytes(m, visits)
			}
		}
	}
	return n
}

// sample estimates what n consecutive values hold from a few of them.
func (l *layout) sample(p unsafe.Pointer, n, visits int) (sum int) {
	if n == 0 || l.flat() {
		return 0
	}
	samples := min(n, footprintSamples)
	for i := range samples {
		sum += l.footprint(unsafe.Add(p, i*n/samples*l.size), (visits+samples-1)/samples)
	}
	return scale(sum, n) / samples
}

func (r *ref) mapBytes(m unsafe.Pointer, visits int) int {
	c := r.cursors.get().open(m)
	defer c.close()
	entry := r.key.size + r.elem.size + 1
	if (!r.key.flat() || !r.elem.flat()) && c.next() {
		entry += r.key.footprint(c.keyp, visits/2) + r.elem.footprint(c.elemp, visits)
	}
	return mapOverhead + scale(entry, c.m.Len())
}

// scale multiplies, but saturates: on a cycle the estimates compound.
func scale(bytes, n int) int { return int(min(float64(bytes)*float64(n), 1<<40)) }
