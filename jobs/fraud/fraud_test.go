package fraud_test

import (
	"testing"
	"time"

	"github.com/weir-stream/weir/jobs/fraud"
	"github.com/weir-stream/weir/runtime"
	"github.com/weir-stream/weir/weirtest"
)

func pay(card string, cents int64, second int) fraud.Payment {
	return fraud.Payment{Card: card, Cents: cents, Time: time.Date(2026, 3, 2, 9, 0, second, 0, time.UTC)}
}

func start(t *testing.T) (*weirtest.Harness, *weirtest.Input[fraud.Payment], *weirtest.Output[fraud.Alert]) {
	h := weirtest.New(t, runtime.LateRecords(runtime.Stop()))
	payments, alerts := weirtest.NewInput[fraud.Payment](h), weirtest.NewOutput[fraud.Alert](h)
	h.Start(func(job *runtime.Job) {
		runtime.Write(fraud.Detect(runtime.Read(job, "payments", payments.Source(), fraud.Timing())), "alerts", alerts.Sink())
	})
	return h, payments, alerts
}

func TestDetect(t *testing.T) {
	type payments = []fraud.Payment
	probe, hit := pay("a", 99, 40), pay("a", 50_001, 45)
	alert := []fraud.Alert{{Probe: probe, Hit: hit}}
	for _, tc := range []struct {
		name string
		send payments
		want []fraud.Alert
	}{
		{"tiny then large", payments{probe, hit}, alert},
		{"the hit arrives first", payments{hit, probe}, alert},
		{"one probe gives one alert", payments{probe, hit, pay("a", 60_000, 46)}, alert},
		{"an older probe's minute ends in between", payments{pay("a", 1, -18), probe, hit}, alert},
		{"after just a minute", payments{probe, pay("a", 60_000, 100)}, []fraud.Alert{{Probe: probe, Hit: pay("a", 60_000, 100)}}},
		{"after more than a minute", payments{probe, pay("a", 60_000, 101)}, nil},
		{"large then tiny", payments{pay("a", 60_000, 39), probe}, nil},
		{"an ordinary payment in between", payments{probe, pay("a", 100, 42), hit}, nil},
		{"another card", payments{probe, pay("b", 60_000, 45)}, nil},
		{"a refund", payments{pay("a", -50, 40), hit}, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h, payments, alerts := start(t)
			payments.Send(tc.send...)
			h.End()
			alerts.Want(tc.want...)
		})
	}
}

func TestAProbeOutlivesACrashAndARescale(t *testing.T) {
	h, payments, alerts := start(t)
	probe, hit := pay("a", 1, 0), pay("a", 60_000, 30)
	payments.Send(probe, pay("b", 500, 20))
	h.Checkpoint()
	h.Crash()
	h.Restore(runtime.Parallelism(3))

	payments.Send(hit)
	alerts.Want() // an earlier payment may still come
	payments.Advance(hit.Time)
	alerts.Want(fraud.Alert{Probe: probe, Hit: hit})
}
