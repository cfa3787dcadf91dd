package sessions_test

import (
	"testing"
	"time"

	"github.com/weir-stream/weir/jobs/sessions"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/weirtest"
)

var nine = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

func view(page string, after time.Duration) sessions.View {
	return sessions.View{User: "a", Page: page, Time: nine.Add(after)}
}

func start(t *testing.T) (*weirtest.Harness, *weirtest.Input[sessions.View], *weirtest.Output[sessions.Visit]) {
	h := weirtest.New(t, runtime.LateRecords(runtime.Stop()))
	views, visits := weirtest.NewInput[sessions.View](h), weirtest.NewOutput[sessions.Visit](h)
	h.Start(func(job *runtime.Job) {
		runtime.Write(sessions.Visits(runtime.Read(job, "views", views.Source(), sessions.Timing())), "visits", visits.Sink())
	})
	return h, views, visits
}

func TestAVisitEndsAfterHalfAnHourEvenAcrossACrash(t *testing.T) {
	h, views, visits := start(t)
	first, last := view("/", 0), view("/docs", 20*time.Minute)
	views.Send(first)
	h.Checkpoint()
	views.Send(last)
	h.Crash()
	h.Restore(runtime.Parallelism(2))

	views.Advance(nine.Add(49 * time.Minute))
	visits.Want()
	views.Advance(nine.Add(51 * time.Minute))
	visits.Want(sessions.Visit{First: first, Last: last, Views: 2})
}

func TestADelayedViewJoinsTwoVisits(t *testing.T) {
	h, views, visits := start(t)
	first, last := view("/", 0), view("/buy", 30*time.Minute+20*time.Second)
	views.Send(first, last, view("/docs", 30*time.Minute-20*time.Second))
	h.End()
	visits.Want(sessions.Visit{First: first, Last: last, Views: 3})
}

func TestViewsOfOneInstantGiveOneResultInAnyOrder(t *testing.T) {
	a, b := view("/a", 0), view("/b", 0)
	for _, order := range [][]sessions.View{{a, b}, {b, a}} {
		h, views, visits := start(t)
		views.Send(order...)
		h.End()
		visits.Want(sessions.Visit{First: a, Last: b, Views: 2})
	}
}

func TestAnEndlessVisitIsCut(t *testing.T) {
	h, views, visits := start(t)
	const every = 25 * time.Minute // the 30th view is the first after 12 hours
	for i := range time.Duration(31) {
		views.Send(view("/", i*every))
	}
	h.End()
	visits.Want(
		sessions.Visit{First: view("/", 0), Last: view("/", 28*every), Views: 29},
		sessions.Visit{First: view("/", 29*every), Last: view("/", 30*every), Views: 2})
}
