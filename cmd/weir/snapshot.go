package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir-stream/weir/checkpoint"
	"github.com/weir-stream/weir/console"
)

func snapshotCommand() *cobra.Command {
	var location string
	var asJSON bool
	cmd := &cobra.Command{Use: "snapshot", Short: "Create, list, describe and delete a job's snapshots"}
	cmd.PersistentFlags().StringVar(&location, "checkpoints", "", "the job's checkpoint location, `DIR_OR_URL`")
	at := func(run func(*cobra.Command, *checkpoint.Location, []string) error) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			if location == "" {
				return errors.New("--checkpoints is missing (give the job's checkpoint location)")
			}
			return withLocation(cmd, location, func(l *checkpoint.Location) error { return run(cmd, l, args) })
		}
	}
	list := &cobra.Command{Use: "list", Short: "List the snapshots, oldest first", Args: cobra.NoArgs,
		RunE: at(func(cmd *cobra.Command, l *checkpoint.Location, _ []string) error {
			snapshots, err := l.Snapshots(cmd.Context())
			if err == nil && len(snapshots) == 0 {
				_, err = readTip(cmd, l) // a mistyped path has none either
			}
			if err != nil {
				return err
			} else if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(append([]*checkpoint.Snapshot{}, snapshots...))
			}
			return printSnapshots(cmd.OutOrStdout(), snapshots...)
		})}
	describe := &cobra.Command{Use: "describe ID", Short: "Say what a snapshot holds", Args: cobra.ExactArgs(1),
		RunE: at(func(cmd *cobra.Command, l *checkpoint.Location, args []string) error {
			s, m, err := l.DescribeSnapshot(cmd.Context(), args[0])
			if err != nil {
				return err
			} else if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
					*checkpoint.Snapshot
					Steps []stepSummary `json:"steps"`
				}{s, summarize(m)})
			}
			err = printSnapshots(cmd.OutOrStdout(), s)
			fmt.Fprintln(cmd.OutOrStdout())
			return errors.Join(err, printSteps(cmd.OutOrStdout(), m))
		})}
	remove := &cobra.Command{Use: "delete ID", Short: "Delete a snapshot, or cancel one that is being made", Args: cobra.ExactArgs(1),
		RunE: at(func(cmd *cobra.Command, l *checkpoint.Location, args []string) error {
			return l.DeleteSnapshot(cmd.Context(), args[0])
		})}
	for _, c := range []*cobra.Command{list, describe} {
		c.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	}
	cmd.AddCommand(createCommand(&location), list, describe, remove)
	return cmd
}

func createCommand(location *string) *cobra.Command {
	var job, ttl string
	var stop bool
	var opts checkpoint.SnapshotOptions
	cmd := &cobra.Command{Use: "create", Short: "Copy a checkpoint to a snapshot, and print its location", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&job, "job", "", "ask the job that listens at `URL` for a fresh checkpoint, rather than take the latest")
	cmd.Flags().StringVar(&ttl, "ttl", "", "delete it after `DURATION`, such as 5d or 12h")
	cmd.Flags().BoolVar(&opts.WithoutSources, "without-sources", false, "leave out the sources' positions")
	cmd.Flags().BoolVar(&stop, "stop", false, "stop the job exactly at the snapshot; needs --job")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if opts.TTL, err = parseTTL(ttl); err != nil {
			return err
		}
		var s *checkpoint.Snapshot
		switch {
		case job != "":
			err = withJob(job, func(c *console.Client) (err error) {
				take := c.Snapshot
				if stop {
					take = c.SnapshotAndStop
				}
				s, err = take(cmd.Context(), opts)
				return err
			})
		case stop || *location == "":
			err = errors.New("give --job URL, or without --stop, --checkpoints LOCATION")
		default:
			err = withLocation(cmd, *location, func(l *checkpoint.Location) (err error) {
				s, err = l.CreateSnapshot(cmd.Context(), opts)
				return err
			})
		}
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "snapshot %s holds checkpoint %d of job %q, %s\n%s\n", s.ID, s.CheckpointID, s.Job, size(s.Size), s.Location)
		return err
	}
	return cmd
}

func parseTTL(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	d, err := time.ParseDuration(text)
	if number, ok := strings.CutSuffix(text, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		d = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("--ttl is %q (use whole days, such as 5d, or a duration, such as 12h)", text)
	}
	return d, nil
}

func printSnapshots(w io.Writer, snapshots ...*checkpoint.Snapshot) error {
	t := newTable(w, "ID", "CREATED", "CHECKPOINT", "SIZE", "SOURCES", "EXPIRES", "LOCATION")
	for _, s := range snapshots {
		if !s.Complete {
			t.row(s.ID, moment(s.Created), "incomplete", "-", "-", "-", s.Location)
		} else {
			t.row(s.ID, moment(s.Created), fmt.Sprint(s.CheckpointID), size(s.Size), fmt.Sprint(s.Sources), moment(s.Expires), s.Location)
		}
	}
	return t.Flush()
}

func stopCommand() *cobra.Command {
	var job string
	var drain bool
	cmd := &cobra.Command{Use: "stop", Short: "Stop a running job after a last checkpoint", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&job, "job", "", "the `URL` at which the job listens")
	cmd.Flags().BoolVar(&drain, "drain", false, "close every window first, and finish the job for good")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withJob(job, func(c *console.Client) error {
			if drain {
				return c.Drain(cmd.Context())
			}
			return c.Stop(cmd.Context())
		})
	}
	return cmd
}

func withJob(address string, do func(*console.Client) error) error {
	c, err := console.NewClient(address, os.Getenv(console.TokenVariable))
	if err != nil {
		return err
	}
	return do(c)
}
