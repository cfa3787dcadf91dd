package proof_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/runtime"
)

// everyKind is a job whose checkpoints hold each kind of object, too large to ride in the metadata.
func (r *rig) everyKind(in *input[int], delay time.Duration) *runtime.Job {
	job, source := r.job(r.every(time.Second), runtime.CheckpointMode(runtime.Unaligned), runtime.Parallelism(1)), in.source()
	padded := operators.Map(tallied(runtime.Read(job, "numbers", source), nil), "pad", func(i int) (event, error) {
		return event{Lane: i, Pad: noise(i, 20_000)}, nil
	})
	sink := staging[string](r.store)
	sink.Group = r.holding().Group
	runtime.Write(operators.Map(buildBuffer(slowed(padded.Rebalance(), "slow", delay), "buffer", 40), "line", func(e event) (string, error) {
		if e.Pad != noise(e.Lane, 20_000) {
			return "changed", nil
		}
		return fmt.Sprintf("%0500d", e.Lane), nil
	}), "out", sink)
	return job
}

func TestDamagedObjectIsNamedAndGivesNoWrongOutput(t *testing.T) {
	kinds := map[string]func(r *rig, m *checkpoint.Metadata) string{
		"log entry": func(r *rig, _ *checkpoint.Metadata) string { return r.store.Keys(logs)[0] },
		"head":      func(*rig, *checkpoint.Metadata) string { return head },
		"table": func(r *rig, m *checkpoint.Metadata) string {
			for o := range m.Step("tally").Subtasks[0].Keyed.Objects() {
				if !o.IsInline() {
					return data + o.Name
				}
			}
			return ""
		},
		"operator state": func(_ *rig, m *checkpoint.Metadata) string {
			return data + m.Step("buffer").Subtasks[0].State[0].Object.Name
		},
		"records in flight": func(_ *rig, m *checkpoint.Metadata) string {
			return data + m.Step("slow").Subtasks[0].InFlight[0].Object.Name
		},
		"positions":     func(_ *rig, m *checkpoint.Metadata) string { return data + m.Step("numbers").Splits.Object.Name },
		"staged output": func(_ *rig, m *checkpoint.Metadata) string { return data + m.Step("out").Held[0].Object.Name },
	}
	flip := func(at func(size int) int) func([]byte) []byte {
		return func(b []byte) []byte { b[at(len(b))] ^= 0x10; return b }
	}
	damages := map[string]func([]byte) []byte{
		"a flipped first bit":  flip(func(int) int { return 0 }),
		"a flipped middle bit": flip(func(size int) int { return size / 2 }),
		"a flipped last bit":   flip(func(size int) int { return size - 1 }),
		"truncated":            func(b []byte) []byte { return b[:len(b)-1] },
		"emptied":              func([]byte) []byte { return []byte{} },
		"missing":              func([]byte) []byte { return nil },
	}
	const n = 200
	var expected []string
	for i := range n {
		expected = append(expected, fmt.Sprintf("%0500d", i))
	}
	inRig(t, func(r *rig) {
		in := upTo(150).add(fmt.Sprintf("%x", noise(0, 20_000)))
		p := r.start(r.everyKind(in, 20*ms))
		pass(1200 * ms)
		p.crash()
		in.add("a", numbers(150, n)...).end()
		m, saved := newest(r.T, r.store), r.save()

		for kind, find := range kinds {
			key := find(r, m)
			for name, damage := range damages {
				if damaged := damage(slices.Clone(saved[key])); damaged == nil {
					r.store.Remove(key)
				} else {
					r.store.Write(key, damaged)
				}
				err := r.run(r.everyKind(in, 0))
				address := r.store.URL() + "/" + key
				if name == "missing" && kind == "log entry" {
					address = r.store.URL() + "/" + logs // nothing is left to tell its number
				}
				if name == "missing" && kind == "head" { // it only spares publishing twice
					r.must(err)
					wantLines(r.T, r.out(), expected)
				} else if !strings.Contains(fmt.Sprint(err), address) || len(r.out()) > 0 {
					r.Errorf("%s, %s: %d lines are published, and the error is %v", kind, name, len(r.out()), err)
				} else {
					wantError(r.T, err, checkpoint.ErrCorrupt)
					want(r.T, kind+", "+name+": the restore's status", text(r.T, r.last("JobInitialization"), "initializationStatus"), "FAILED")
				}
				r.load(saved)
			}
		}
		r.must(r.run(r.everyKind(in, 0)))
		wantLines(r.T, r.out(), expected)
	})
}

// save returns all that the store holds, and load puts it back.
func (r *rig) save() map[string][]byte {
	saved := map[string][]byte{}
	for _, key := range r.store.Keys("") {
		saved[key] = r.store.Read(key)
	}
	return saved
}

func (r *rig) load(saved map[string][]byte) {
	for _, key := range r.store.Keys("") {
		r.store.Remove(key)
	}
	for key, content := range saved {
		r.store.Write(key, content)
	}
}

func TestDamagedTableThatIsReadBeforeItIsVerifiedIsNamed(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(100)
		r.must(r.start(r.tally(in, runtime.Parallelism(1))).stop())
		in.add("a", numbers(100, 200)...).end()
		key, saved := r.store.Keys(data)[0], r.save()
		size := len(saved[key])
		// The tail holds the index, the filter, the properties and the footer.
		for _, at := range []int{10, size / 3, size - 2000, size - 1500, size - 1000, size - 500, size - 200, size - 70, size - 50, size - 20, size - 10, size - 1} {
			damaged := slices.Clone(saved[key])
			damaged[at] ^= 1
			r.store.Write(key, damaged)
			// The download starts after this message, so the job's own reads come first.
			late := runtime.Logger(slog.New(onMessage{slog.DiscardHandler, "job is running", func() { time.Sleep(time.Second) }}))
			if err := r.run(r.tally(in, late)); !strings.Contains(fmt.Sprint(err), r.store.URL()+"/"+key) {
				r.Errorf("byte %d of %d is damaged, and the error is %.300v", at, size, err)
			} else {
				wantError(r.T, err, checkpoint.ErrCorrupt)
			}
			r.wantOut(100)
			r.load(saved)
		}
	})
}

func TestALocationThatHasLostItsLogAndHeadIsNotEmpty(t *testing.T) {
	inRig(t, func(r *rig) {
		in := upTo(100)
		r.must(r.start(r.tally(in)).stop())
		r.store.Remove(head)
		r.store.Remove(r.store.Keys(logs)[0])
		wantError(r.T, r.run(r.tally(in.end())), checkpoint.ErrCorrupt, logs)
	})
}
