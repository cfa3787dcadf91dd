package traces

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run under synctest, which also fails on a leaked goroutine.

func start(t *testing.T, reporters ...Reporter) (*Dispatcher, *bytes.Buffer) {
	t.Helper()
	log := new(bytes.Buffer)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // reporters outlive the job's context
	d, err := NewDispatcher(ctx, Job{Name: "job", Logger: slog.New(slog.NewTextHandler(log, nil))}, reporters...)
	if err != nil {
		t.Fatal(err)
	}
	return d, log
}

func collect(into *[]Span) Reporter {
	return ReporterFunc(func(s Span) { *into = append(*into, s) })
}

func closeWithin(d *Dispatcher, limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	d.Close(ctx)
}

func wantLoss(t *testing.T, d *Dispatcher, log *bytes.Buffer, dropped int64, cause string) {
	t.Helper()
	if d.Dropped() != dropped {
		t.Errorf("dropped %d, want %d", d.Dropped(), dropped)
	}
	if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), cause) {
		t.Errorf("log is %q, want one line with %q", log, cause)
	}
}

func TestTimesAreFilledAtEveryDepth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []Span
		d, _ := start(t, collect(&got))
		now := time.Now()
		past := now.Add(-time.Hour)
		d.Add(Span{Children: []Span{{Start: past}, {End: past}, {Start: now, End: past}, {Start: past, End: now}}})
		d.Close(t.Context())
		want := []Span{{Start: now, End: now, Children: []Span{
			{Start: past, End: past}, {Start: past, End: past}, {Start: now, End: now}, {Start: past, End: now},
		}}}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}

func TestEveryoneHasTheirOwnCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []Span
		scribble := func(s Span) { s.Children[0].Attributes[0] = Int("k", 2) }
		d, _ := start(t, ReporterFunc(scribble), collect(&got))
		s := Span{Children: []Span{{Attributes: []Attribute{Int("k", 1)}}}}
		d.Add(s)
		scribble(s)
		d.Close(t.Context())
		if v, _ := got[0].Children[0].Int("k"); v != 1 {
			t.Errorf("k = %d, want 1", v)
		}
	})
}

func TestStuckReporterStallsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []Span
		stuck := Each(func(ctx context.Context, _ Job, _ Span) error { <-ctx.Done(); return ctx.Err() })
		d, log := start(t, stuck, collect(&got))
		const spans = 1 + queueSize + 10
		for i := range int64(spans) {
			d.Add(Span{Attributes: []Attribute{Int("i", i)}})
			synctest.Wait()
		}
		wantLoss(t, d, log, 10, "queue is full")
		closeWithin(d, time.Second)
		wantLoss(t, d, log, spans, "queue is full")
		if len(got) != spans {
			t.Fatalf("the other reporter got %d spans, want %d", len(got), spans)
		}
		for want, s := range got {
			if i, _ := s.Int("i"); i != int64(want) {
				t.Fatalf("span %d arrived in place %d", i, want)
			}
		}
	})
}

func TestFailureDropsOnlyItsSpan(t *testing.T) {
	for cause, fail := range map[string]func() error{
		"refused":     func() error { return errors.New("refused") },
		"panic: oops": func() error { panic("oops") },
	} {
		synctest.Test(t, func(t *testing.T) {
			delivered := 0
			d, log := start(t, Exclude(Each(func(_ context.Context, _ Job, s Span) error {
				if s.Name == "bad" {
					return fail()
				}
				delivered++
				return nil
			}), "withheld"))
			for _, name := range []string{"bad", "good", "withheld", "bad", "good"} {
				d.Add(Span{Name: name})
			}
			d.Close(t.Context())
			wantLoss(t, d, log, 2, cause)
			if delivered != 2 {
				t.Errorf("delivered %d, want 2", delivered)
			}
		})
	}
}

func TestCloseFlushesUntilItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, log := start(t, ReporterFunc(func(Span) { time.Sleep(100 * time.Millisecond) }))
		for range 10 {
			d.Add(Span{})
		}
		closeWithin(d, 350*time.Millisecond)
		wantLoss(t, d, log, 6, "time for closing ran out")
	})
}

func TestCloseLeavesADeafReporterBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		d, log := start(t, ReporterFunc(func(Span) { <-release }))
		d.Add(Span{})
		d.Add(Span{})
		closeWithin(d, time.Second)
		synctest.Wait()
		wantLoss(t, d, log, 2, "time for closing ran out")
	})
}

func TestEverySpanIsDeliveredOrCountedWhileClosing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []Span
		d, _ := start(t, collect(&got))
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				for range 1000 {
					d.Add(Span{})
				}
				d.Close(t.Context())
				d.Add(Span{})
			})
		}
		callers.Wait()
		if total := int64(len(got)) + d.Dropped(); total != 4004 {
			t.Errorf("%d delivered and %d dropped, want 4004 in all", len(got), d.Dropped())
		}
	})
}

// unruly is a reporter that panics in one of its methods.
type unruly struct {
	in     string
	closes int
}

func (u *unruly) call(method string) {
	if u.in == method {
		panic(method)
	}
}

func (u *unruly) Open(context.Context, Job) (Session, error) { u.call("Open"); return u, nil }
func (u *unruly) Close(context.Context) error                { u.closes++; u.call("Close"); return nil }
func (u *unruly) Report(_ context.Context, spans []Span) (int, error) {
	u.call("Report")
	return len(spans), nil
}

func TestSessionPanicsAreContained(t *testing.T) {
	for method, dropped := range map[string]int64{"Report": 1, "Close": 0} {
		synctest.Test(t, func(t *testing.T) {
			u := &unruly{in: method}
			d, log := start(t, u)
			d.Add(Span{})
			d.Close(t.Context())
			wantLoss(t, d, log, dropped, "panic: "+method)
			if u.closes != 1 {
				t.Errorf("closed %d times, want once", u.closes)
			}
		})
	}
}

func TestRefusedStartClosesOpenedReporters(t *testing.T) {
	for _, bad := range []Reporter{nil, Include(nil, "*"), &unruly{in: "Open"}} {
		good := &unruly{}
		_, err := NewDispatcher(t.Context(), Job{}, good, bad)
		if err == nil || !strings.Contains(err.Error(), "reporter 2 of 2") || good.closes != 1 {
			t.Errorf("error = %v, and the first reporter was closed %d times", err, good.closes)
		}
	}
}

func TestWithoutReportersFailuresAreLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, log := start(t)
		d.Add(Span{Name: "Checkpoint"})
		d.Add(Span{Name: "Checkpoint", Failure: "disk full"})
		d.Close(t.Context())
		wantLoss(t, d, log, 0, "disk full")
	})
}

func TestNameFilters(t *testing.T) {
	all := []string{"Checkpoint", "Checkpoint_Task", "a.b", "a/b"}
	for _, tc := range []struct{ patterns, want []string }{
		{nil, nil},
		{[]string{"*"}, all},
		{[]string{"Checkpoint"}, all[:1]},
		{[]string{"C*point*"}, all[:2]},
		{[]string{"*Task", "a.b", "["}, all[1:3]},
	} {
		var included, excluded []string
		d, _ := start(t,
			Include(ReporterFunc(func(s Span) { included = append(included, s.Name) }), tc.patterns...),
			Exclude(ReporterFunc(func(s Span) { excluded = append(excluded, s.Name) }), tc.patterns...))
		for _, name := range all {
			d.Add(Span{Name: name})
		}
		d.Close(t.Context())
		rest := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(tc.want, name) })
		if !slices.Equal(included, tc.want) || !slices.Equal(excluded, rest) || d.Dropped() != 0 {
			t.Errorf("%q: Include gave %q, Exclude %q, with %d drops", tc.patterns, included, excluded, d.Dropped())
		}
	}
}

func TestExtraAttributesYieldToTheSpansOwn(t *testing.T) {
	var got []Span
	d, _ := start(t, WithAttributes(collect(&got), String("region", "north")))
	d.Add(Span{Attributes: []Attribute{String("region", "own")}, Children: []Span{{}}})
	d.Close(t.Context())
	root, _ := got[0].Text("region")
	child, _ := got[0].Children[0].Text("region")
	if root != "own" || child != "north" {
		t.Errorf("region is %q on the root and %q on the child", root, child)
	}
}
