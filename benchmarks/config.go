package benchmarks

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/weir-stream/weir/internal/bucket/slow"
	"github.com/weir-stream/weir/runtime"
)

// A Config describes one run. Start from [Defaults].
type Config struct {
	Workload           string
	Events, Keys, Seed int64
	MemoryMB           int
	Parallelism        int

	Interval time.Duration // between checkpoints; 0 takes none
	Mode     runtime.Mode
	// Dir holds the folder "checkpoints". By default it is temporary.
	Dir string
	// Restore is the checkpoints folder of an earlier run, to start from. It is left unchanged.
	Restore string
	// StorageDelay is added to every request to either folder.
	StorageDelay time.Duration

	// StopAfter, if positive, stops the job that long after its start.
	StopAfter time.Duration
	// Milestone, if positive, has a line printed once this process has received that many rows.
	Milestone int64
	// CPUProfile, if set, receives a profile of the job, without its preparation.
	CPUProfile io.Writer
	Logger     *slog.Logger
}

// Defaults returns the settings that the Flink side also starts from.
func Defaults() Config {
	return Config{
		Events: 10_000_000, Keys: 10_000_000, Seed: 1, MemoryMB: 512, Parallelism: 2,
		Interval: 5 * time.Second, Mode: runtime.Aligned, Logger: slog.Default(),
	}
}

func (c Config) check() error {
	switch _, known := findWorkload(c.Workload); {
	case !known:
		return fmt.Errorf("there is no such workload (choose from %s)", strings.Join(Workloads(), ", "))
	case c.Events <= 0 || c.Events%(splits*blockEvents) != 0:
		return fmt.Errorf("--events is %d, and must be a positive multiple of %d", c.Events, splits*blockEvents)
	case c.Keys <= 0:
		return fmt.Errorf("--keys is %d, and must be positive", c.Keys)
	case c.Interval < 0 || c.StorageDelay < 0 || c.StopAfter < 0 || c.Milestone < 0:
		return errors.New("--interval, --storage-delay, --stop-after and --milestone must not be negative")
	case c.Interval == 0 && c.Restore != "":
		return errors.New("--restore needs checkpoints (give a positive --interval)")
	}
	// The job would resume, and its figures would be those of a part of the work.
	if entries, _ := os.ReadDir(c.checkpoints()); c.Dir != "" && len(entries) > 0 {
		return fmt.Errorf("%s is from an earlier run (use a new --dir, and --restore to go on from it)", c.checkpoints())
	}
	return nil
}

func (c Config) checkpoints() string { return filepath.Join(c.Dir, "checkpoints") }

func (c Config) options() ([]runtime.Option, error) {
	options := []runtime.Option{
		runtime.Memory(int64(c.MemoryMB) << 20), runtime.Parallelism(c.Parallelism), runtime.CheckpointMode(c.Mode),
		runtime.LateRecords(runtime.Stop()), runtime.NoRestarts(), runtime.Logger(c.Logger),
	}
	if c.Interval > 0 {
		location, err := c.location(c.checkpoints())
		if err != nil {
			return nil, err
		}
		options = append(options, runtime.Checkpoints(location, c.Interval))
	}
	if c.Restore != "" {
		location, err := c.location(c.Restore)
		if err != nil {
			return nil, err
		}
		options = append(options, runtime.RestoreFrom(location))
	}
	return options, nil
}

// location has a restore read its bytes through the blob interface, as it would
// from a bucket, rather than link to the files.
func (c Config) location(folder string) (string, error) {
	if c.StorageDelay == 0 && folder != c.Restore {
		return folder, nil
	}
	return slow.URL(folder, c.StorageDelay)
}
