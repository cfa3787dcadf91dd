package codec

import (
	"errors"
	"fmt"
	"reflect"
	"sync"
	"unsafe"
)

// hide returns p without the compiler noticing, so that a caller's variable
// can stay on its stack. The result must never reach the heap or user code.
// What the variable points to may, so callers pass its value to a [leak].
//
//go:nosplit
//go:nocheckptr
func hide(p unsafe.Pointer) unsafe.Pointer {
	x := uintptr(p)
	return *(*unsafe.Pointer)(unsafe.Pointer(&x))
}

// A leak is always nil. The compiler cannot know that, and so puts whatever a
// value passed to it points to on the heap.
type leak[T any] func(T)

func (l leak[T]) contents(v *T) {
	if l != nil {
		l(*v)
	}
}

type sliceHeader struct {
	data     unsafe.Pointer
	len, cap int
}

func bytesAt(p unsafe.Pointer, n int) []byte { return unsafe.Slice((*byte)(p), n) }

func asString(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

func valueAt(t reflect.Type, p unsafe.Pointer) reflect.Value { return reflect.NewAt(t, p).Elem() }

// makeSlice stores a fresh, non-nil slice of type t and length n at p, in one
// allocation where reflect.MakeSlice takes two.
func makeSlice(t reflect.Type, p unsafe.Pointer, n int) unsafe.Pointer {
	s := (*sliceHeader)(p)
	if n == 0 {
		*(*[]struct{})(p) = []struct{}{}
		return s.data
	}
	*s = sliceHeader{}
	valueAt(t, p).Grow(n)
	s.len = n
	return s.data
}

type pool[T any] struct{ pool sync.Pool }

func newPool[T any](build func() *T) *pool[T] {
	return &pool[T]{sync.Pool{New: func() any { return build() }}}
}

func (p *pool[T]) get() *T  { return p.pool.Get().(*T) }
func (p *pool[T]) put(v *T) { p.pool.Put(v) }

// A cursor reads or fills a map through one reusable entry.
type cursor struct {
	pool            *pool[cursor]
	m, key, elem    reflect.Value
	mp, keyp, elemp unsafe.Pointer
	iter            reflect.MapIter
}

func newCursors(t reflect.Type) (p *pool[cursor]) {
	p = newPool(func() *cursor {
		m, k, e := reflect.New(t), reflect.New(t.Key()), reflect.New(t.Elem())
		return &cursor{
			pool: p, m: m.Elem(), key: k.Elem(), elem: e.Elem(),
			mp: m.UnsafePointer(), keyp: k.UnsafePointer(), elemp: e.UnsafePointer(),
		}
	})
	return p
}

// open points c at the map m, ready for next.
func (c *cursor) open(m unsafe.Pointer) *cursor {
	*(*unsafe.Pointer)(c.mp) = m
	c.iter.Reset(c.m)
	return c
}

func (c *cursor) next() bool {
	if !c.iter.Next() {
		return false
	}
	c.key.SetIterKey(&c.iter)
	c.elem.SetIterValue(&c.iter)
	return true
}

func (c *cursor) clearEntry() {
	c.key.SetZero()
	c.elem.SetZero()
}

func (c *cursor) close() {
	c.clearEntry()
	c.m.SetZero()
	c.iter.Reset(reflect.Value{})
	c.pool.put(c)
}

var (
	errCycle = errors.New("the value contains itself (break the cycle, for example with an ID in place of a pointer)")
	errDepth = fmt.Errorf("the value is cyclic or nests more than %d levels deep (use a slice in place of a long chain)", maxDepth)
)

// A trail follows a descent through pointers, slices and maps. It remembers
// the step taken at each power of two (Brent's algorithm), so a cycle is
// caught within a few laps rather than after maxDepth copies of its data.
type trail struct {
	depth int
	mark  step
}

type step struct {
	via, to unsafe.Pointer // the instruction followed, and the memory it led to
	len     int
}

func (t trail) enter(s step) (trail, error) {
	t.depth++
	switch {
	case s == t.mark:
		return t, errCycle
	case t.depth > maxDepth:
		return t, errDepth
	case t.depth&(t.depth-1) == 0:
		t.mark = s
	}
	return t, nil
}
