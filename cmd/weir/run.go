package main

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/weir-stream/weir/cli"
	"github.com/weir-stream/weir/format"
	"github.com/weir-stream/weir/jobs/fraud"
	"github.com/weir-stream/weir/jobs/sessions"
	"github.com/weir-stream/weir/jobs/wordcount"
	"github.com/weir-stream/weir/operators"
	"github.com/weir-stream/weir/reporters/otlp"
	"github.com/weir-stream/weir/runtime"
)

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run JOB",
		Short: "Run an example job, or resume it",
		// Only an unknown job gets here, and its flags are not the mistake.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the job to run")
			}
			return errors.New("unknown job " + strconv.Quote(args[0]))
		},
		Run: func(*cobra.Command, []string) {},
	}
	cmd.AddCommand(wordcountCommand(),
		jobCommand("fraud", "Find tiny payments that large ones follow, in JSON Lines",
			format.JSON[fraud.Payment](), format.JSON[fraud.Alert](), fraud.Detect, fraud.Timing()),
		jobCommand("sessions", "Group page views into visits, in JSON Lines",
			format.JSON[sessions.View](), format.JSON[sessions.Visit](), sessions.Visits, sessions.Timing()))
	return cmd
}

// jobCommand returns the command of a job that reads --input and writes --output.
func jobCommand[In, Out any](name, summary string, in format.Format[In], out format.Format[Out],
	transform func(runtime.Stream[In]) runtime.Stream[Out], timing ...runtime.Timing[In]) *cobra.Command {
	var input, output string
	cmd := cli.Command(name, func(job *runtime.Job) error {
		job.Configure(runtime.CheckpointInterval(time.Second), runtime.LateRecords(runtime.Stop()))
		records, err := read(job, input, in, timing...)
		if err != nil {
			return err
		}
		return write(transform(records), output, out)
	}, cli.Reporter("otlp", otlp.New()))
	cmd.Use, cmd.Short = name+" --input PATH --output DIR", summary
	cmd.Long = summary + `.

After any stop or kill, the same command resumes the job. Checkpoints are taken
every second and kept in DIR/_checkpoints, unless flags say otherwise. Files in
DIR whose names start with . or _ are not output.`
	cmd.Flags().StringVar(&input, "input", "", "read `PATH`: a file, a folder, a glob or a bucket's URL")
	cmd.Flags().StringVar(&output, "output", "", "write to `DIR`: a folder or a bucket's URL")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if input == "" || output == "" {
			return errors.New("both --input and --output are needed")
		}
		return checkApart(input, cmd.Flags(), "part"+out.Extension())
	}
	return cmd
}

func wordcountCommand() *cobra.Command {
	var limiter *rate.Limiter
	cmd := jobCommand("wordcount", "Write each word of a text with its running count", format.Lines(), wordcount.Format(),
		func(lines runtime.Stream[string]) runtime.Stream[wordcount.Occurrence] {
			if limiter != nil {
				lines = paced(lines, limiter)
			}
			return wordcount.Count(lines)
		})
	cmd.Flags().Func("rate", "read at most `LINES_PER_SECOND`", func(text string) error {
		n, err := strconv.ParseFloat(text, 64)
		if err != nil || !(n > 0) {
			return errors.New("use a positive number")
		}
		// The burst makes up for sleeps that last longer than asked.
		limiter = rate.NewLimiter(rate.Limit(n), 1+int(min(n/50, math.MaxInt16)))
		return nil
	})
	return cmd
}

func paced[T any](stream runtime.Stream[T], limiter *rate.Limiter) runtime.Stream[T] {
	return operators.FlatMap(stream, "pace", func(c *operators.Collector[T], v T) error {
		if err := limiter.Wait(c.Context()); err != nil {
			return err
		}
		c.Emit(v)
		return nil
	})
}
