package proof_test

import (
	"slices"
	"testing"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/internal/bucket/buckettest"
)

// Jobs keep their checkpoints under job/ in a store.
const (
	logs = "job/log/"
	data = "job/data/"
	head = "job/head"
)

func newest(t *testing.T, store *buckettest.Store) *checkpoint.Metadata {
	t.Helper()
	l, err := checkpoint.OpenLocation(t.Context(), store.URL()+"/job", 0)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	tip, err := l.Tip(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return tip.Checkpoint
}

// wantNoGarbage checks that the location holds one checkpoint and nothing else.
func wantNoGarbage(t *testing.T, store *buckettest.Store) {
	t.Helper()
	if slots := store.Keys(logs); len(slots) != 1 {
		t.Errorf("the log holds %q, want one entry", slots)
	}
	// Without the head, the checkpoint also lists the segments that it has published.
	saved := store.Read(head)
	store.Remove(head)
	m := newest(t, store)
	store.Write(head, saved)
	garbage := store.Keys(data)
	for o := range m.Objects() {
		garbage = slices.DeleteFunc(garbage, func(key string) bool { return key == data+o.Name })
	}
	if len(garbage) > 0 {
		t.Errorf("checkpoint %d does not need %q", m.ID, garbage)
	}
}
