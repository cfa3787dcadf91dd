package console_test

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/internal/bucket/buckettest"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/traces"
)

func TestTheOverviewHasTheGraphAndWhatHoldsTimeBack(t *testing.T) {
	r := newRig(t, "job", "").count("check").start()
	type task struct {
		Watermark    int64
		SlowestSplit string
	}
	var o struct {
		Steps []struct {
			Name     string
			Out      int
			Inputs   []struct{ From, Route string }
			Datasets []struct{ Namespace string }
		}
		Tasks []task
	}
	r.await("the watermark", func() bool {
		fetch(r, "/api/job", &o)
		return slices.Contains(o.Tasks, task{noon.Add(-time.Second).UnixMilli() - 1, "check/0"})
	})
	if in := o.Steps[2].Inputs[0]; o.Steps[0].Out == 0 || o.Steps[0].Datasets[0].Namespace != "queue://broker:1" || in.From != "check" || in.Route != "keyed" {
		t.Errorf("the steps are %+v", o.Steps)
	}
}

type entry struct {
	Title, RestartCause string
	Millis              float64 `json:"ms"`
	Phases              []struct{ Name string }
	Waterfall           []struct {
		Name string
		Bars []struct {
			Phase  string
			FromMs float64
			Ms     float64
		}
	}
}

func TestWaterfallsHaveEverySubtaskAndThePhasesOfTheDiagnosis(t *testing.T) {
	r := newRig(t, "job", "").count("check").start()
	must(t, r.client.Checkpoint(t.Context()))
	r.restart("boom")
	for path, title := range map[string]string{"/api/checkpoints/1": "Checkpoint 1", "/api/restores/2": "Restore from checkpoint 1"} {
		e := get[entry](r, path)
		lanes, phases := map[string]bool{}, map[string]bool{}
		for _, l := range e.Waterfall {
			lanes[l.Name] = true
			for _, b := range l.Bars {
				phases[b.Phase] = true
			}
		}
		if e.Title != title || len(lanes) != 5 || !lanes["count > out[1]"] || len(e.Phases) == 0 {
			t.Errorf("%s is %+v", path, e)
		}
		for _, p := range e.Phases {
			if !phases[p.Name] && p.Name != "download" { // state this small comes in the metadata
				t.Errorf("%s has no bar for %s", path, p.Name)
			}
		}
	}
}

func TestNoAnswerHoldsCredentials(t *testing.T) {
	r := newRig(t, "job", "").count("check").start()
	r.restart(`Get "https://ann:secret@shop/cart?a=1&key=secret": refused`)
	for _, path := range []string{"/api/job", "/api/restores", "/api/restores/2", "/api/spans"} {
		if _, body := r.ask(http.MethodGet, path, ""); strings.Contains(body, "secret") || !strings.Contains(body, `Get \"https://shop/cart\": refused`) {
			t.Errorf("%s is %s", path, body)
		}
	}
}

func TestAFailedSpanIsStillLogged(t *testing.T) {
	logged := make(chan string, 1)
	logger := slog.New(slog.NewTextHandler(watcher{`span failed.* span=(\S+)`, logged}, nil))
	r := newRig(t, "job", "", runtime.Logger(logger), runtime.NoRestarts()).count("check")
	r.store.Intercept(func(context.Context, buckettest.Op) buckettest.Fault { return buckettest.FailBefore })
	r.job.Configure(runtime.OutageLimit(0))
	wantError(t, r.job.Run(t.Context()), buckettest.ErrInjected.Error())
	if len(logged) == 0 || <-logged != "JobInitialization" {
		t.Error("the failed start was not logged")
	}
}

func TestATracedRecordIsKeptFromSourceToItsLastStep(t *testing.T) {
	r := newRig(t, "job", "", runtime.TraceRecords(1)).count("check").start()
	r.await("a whole trace", func() bool {
		return slices.ContainsFunc(get[[]struct{ Spans []traces.Span }](r, "/api/traces"), func(trace struct{ Spans []traces.Span }) bool {
			var names []string
			for _, s := range trace.Spans {
				names = append(names, s.Name)
			}
			return slices.Equal(names, []string{"numbers", "check", "shuffle to count", "count"})
		})
	})
}
