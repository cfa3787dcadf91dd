package weirtest_test

import (
	"fmt"
	"io"
	goruntime "runtime"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeT records failures instead of reporting them.
type fakeT struct {
	testing.TB
	failures strings.Builder
	cleanups []func()
}

func (*fakeT) Helper()                          {}
func (*fakeT) Output() io.Writer                { return io.Discard }
func (f *fakeT) Cleanup(c func())               { f.cleanups = append(f.cleanups, c) }
func (f *fakeT) Errorf(format string, a ...any) { fmt.Fprintf(&f.failures, format, a...) }
func (f *fakeT) Fatal(a ...any)                 { f.Fatalf("%s", fmt.Sprint(a...)) }

func (f *fakeT) Fatalf(format string, a ...any) {
	f.Errorf(format, a...)
	goruntime.Goexit()
}

func (f *fakeT) cleanUp() {
	for _, c := range slices.Backward(f.cleanups) {
		c()
	}
}

// failuresOf returns what a test would have reported.
func failuresOf(test func(testing.TB)) string {
	f, done := &fakeT{}, make(chan struct{})
	go func() {
		defer close(done)
		defer f.cleanUp()
		test(f)
	}()
	<-done
	return f.failures.String()
}
