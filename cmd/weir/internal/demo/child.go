package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/weir-stream/weir/traces"
)

// A child is one process of the job.
type child struct {
	*exec.Cmd
	spans *json.Decoder
	log   bytes.Buffer
}

// start gives each process a state folder of its own, as if on another machine.
func (d *demo) start(ctx context.Context, parallelism int) (*child, error) {
	c := &child{Cmd: exec.CommandContext(ctx, d.Program, "run", "wordcount", "--input", d.input(), "--output", d.output(),
		"--parallelism", strconv.Itoa(parallelism), "--state-dir", filepath.Join(d.dir, "state-"+strconv.Itoa(parallelism)),
		"--rate", fmt.Sprint(float64(d.Lines)/d.Duration.Seconds()), "--checkpoint-interval", d.interval().String(), "--trace-reporter", "json")}
	c.Stderr = &c.log
	stdout, err := c.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.spans = json.NewDecoder(stdout)
	return c, c.Start()
}

// follow shows each span until the process ends, and returns how it did.
func (c *child) follow(show func(traces.Span)) error {
	for {
		var span traces.Span
		if err := c.spans.Decode(&span); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return errors.Join(fmt.Errorf("read the job's spans: %w", err), c.Process.Kill(), c.Wait())
		}
		show(span)
	}
	if err := c.Wait(); err != nil {
		return fmt.Errorf("the job's process failed: %w; it said:\n%s", err, &c.log)
	}
	return nil
}
