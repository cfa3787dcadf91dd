package codec

import (
	"fmt"
	"reflect"
	"unsafe"
)

// Cloner returns a function that copies a T so that nothing done to the copy
// shows in the original. It is nil when assignment already does that.
//
// Tags play no part: every field is copied. Cloner refuses channels, functions
// and interfaces, and pointers, slices and maps in unexported fields unless
// their struct marshals itself. The function fails on a cyclic value.
func Cloner[T any]() (func(T) (T, error), error) {
	t := reflect.TypeFor[T]()
	if !holds(t, false) {
		return nil, nil
	}
	l := layoutOf(t)
	if err := l.checkCopy("", map[*layout]bool{}); err != nil {
		return nil, fmt.Errorf("copy %v: %w", t, err)
	}
	// Being called through a variable, the function leaks its argument already.
	return func(v T) (T, error) {
		if err := l.detach(hide(unsafe.Pointer(&v)), trail{}); err != nil {
			var zero T
			return zero, fmt.Errorf("copy %v: %w", t, err)
		}
		return v, nil
	}, nil
}

func (l *layout) checkCopy(path string, seen map[*layout]bool) error {
	if seen[l] {
		return nil
	}
	seen[l] = true
	for _, r := range l.refs {
		path := path + r.path
		switch {
		case !holds(r.typ, false):
			continue
		case r.hidden:
			return refuse(path, "it is unexported and holds a %v (export it, or give its struct MarshalBinary and UnmarshalBinary methods)", r.typ)
		case r.self != nil:
			continue
		case r.elem == nil:
			return refuse(path, "%v cannot be copied (use a concrete data type)", r.typ)
		case r.key != nil && holds(r.key.typ, false):
			return refuse(path, "the keys of %v hold pointers, so a copy would have other keys (key it by value)", r.typ)
		case r.kind != reflect.Pointer:
			path += "[]"
		}
		if err := r.elem.checkCopy(path, seen); err != nil {
			return err
		}
	}
	return nil
}

// detach replaces all the mutable memory that the value at base leads to with
// copies.
func (l *layout) detach(base unsafe.Pointer, t trail) error {
	for i := range l.refs {
		if err := l.refs[i].detach(unsafe.Add(base, l.refs[i].off), t); err != nil {
			return err
		}
	}
	return nil
}

func (l *layout) detachEach(p unsafe.Pointer, n int, t trail) (err error) {
	for i := 0; i < n && len(l.refs) > 0 && err == nil; i++ {
		err = l.detach(unsafe.Add(p, i*l.size), t)
	}
	return err
}

func (r *ref) detach(p unsafe.Pointer, t trail) (err error) {
	switch r.kind {
	case reflect.Array:
		return r.elem.detachEach(p, r.typ.Len(), t)
	case reflect.Struct:
		data, err := r.self.append(nil, p, bare)
		if err != nil {
			return err
		}
		return r.self.read(p, data)
	}
	from, n := *(*unsafe.Pointer)(p), 0
	if from == nil {
		return nil
	}
	if r.kind == reflect.Slice {
		n = (*sliceHeader)(p).len
	}
	if t, err = t.enter(step{unsafe.Pointer(r), from, n}); err != nil {
		return err
	}
	switch r.kind {
	case reflect.Slice:
		old := *(*sliceHeader)(p)
		to := makeSlice(r.typ, p, n)
		reflect.Copy(valueAt(r.typ, p), valueAt(r.typ, hide(unsafe.Pointer(&old))))
		return r.elem.detachEach(to, n, t)
	case reflect.Pointer:
		to := reflect.New(r.elem.typ)
		to.Elem().Set(valueAt(r.elem.typ, from))
		*(*unsafe.Pointer)(p) = to.UnsafePointer()
		return r.elem.detach(to.UnsafePointer(), t)
	}
	c := r.cursors.get().open(from)
	defer c.close()
	to := reflect.MakeMapWithSize(r.typ, c.m.Len())
	for err == nil && c.next() {
		err = r.elem.detach(c.elemp, t)
		to.SetMapIndex(c.key, c.elem)
	}
	*(*unsafe.Pointer)(p) = to.UnsafePointer()
	return err
}
