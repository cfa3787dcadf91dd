package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir-stream/weir/cmd/weir/internal/demo"
)

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Watch a job survive kill -9, in about 15 seconds",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			self, err := os.Executable()
			if err != nil {
				return err
			}
			return demo.Run(cmd.Context(), cmd.OutOrStdout(), demo.Options{Program: self, Lines: 240_000, Duration: 12 * time.Second})
		},
	}
}
