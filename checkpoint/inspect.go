package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/weir-stream/weir/internal/stored"
	"github.com/weir-stream/weir/statebackend"
)

// Scan visits every entry that a step has in a checkpoint, using only the
// shapes stored with it. Source positions and operator state are entries
// without a key. Pin the location first if a job may be running.
func (l *Location) Scan(ctx context.Context, step *Step, visit func(statebackend.Entry) error) error {
	if step.Splits != nil {
		if err := l.scanValues(ctx, "splits", "source", *step.Splits, visit); err != nil {
			return err
		}
	}
	var keyed []*statebackend.Snapshot
	for _, sub := range step.Subtasks {
		if sub.Keyed != nil && step.Schema != nil {
			keyed = append(keyed, sub.Keyed)
		}
		for _, values := range sub.State {
			if err := l.scanValues(ctx, values.Name, "operator", values, visit); err != nil {
				return err
			}
		}
	}
	if len(keyed) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	restore := &stored.Restore{Remote: l, Objects: (&Metadata{Steps: []Step{{Subtasks: step.Subtasks}}}).Objects()}
	dir, err := stored.NewDir(ctx, stored.Options{Parent: os.TempDir(), Prefix: "scan-"}, restore)
	if err != nil {
		return err
	}
	var download sync.WaitGroup
	download.Go(func() {
		if err := restore.Download(); err != nil {
			cancel(err)
		}
	})
	err = statebackend.Scan(ctx, dir, step.Schema, keyed, visit)
	cancel(nil)
	download.Wait()
	return errors.Join(err, dir.Close(nil))
}

func (l *Location) scanValues(ctx context.Context, name, kind string, v Values, visit func(statebackend.Entry) error) error {
	data, err := l.ReadAll(ctx, v.Object)
	if err == nil {
		data, err = stored.Decompress(data)
	}
	for len(data) > 0 && err == nil {
		e, size := statebackend.Entry{State: name, Kind: kind}, len(data)
		if e.Value, data, err = v.Shape.AppendJSON(nil, data); err != nil {
			return fmt.Errorf("read state %q: %w", name, err)
		}
		e.Size = size - len(data)
		err = visit(e)
	}
	return err
}
