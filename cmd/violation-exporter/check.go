package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/report"
	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/routetool"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check {--config FILE | FILE...}",
		Short: "Report every problem of a config or a ViolationRoute",
		Long: `Report every problem of a config, each with its line and column.

A file can also hold Kubernetes manifests. Their ViolationRoutes are checked,
and with a config, checked against what it offers to teams.

It needs neither a cluster nor the secret files. It exits with 1 if there is an
error, or with --strict if there is a warning.`,
		Example: "  violation-exporter check --config config.yaml\n  violation-exporter check --strict clusters/*.yaml\n  violation-exporter check --config config.yaml team/*.yaml",
	}
	path := cmd.Flags().String("config", "", "the config `file`")
	strict := cmd.Flags().Bool("strict", false, "fail on warnings too")
	format := addReportFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		// A config from the environment is only a default.
		if *path != "" && (len(paths) == 0 || cmd.Flags().Changed("config")) {
			paths = append([]string{*path}, paths...)
		}
		if len(paths) == 0 {
			return errors.New("name the file to check, as in: check --config config.yaml")
		}
		findings := routetool.Check(paths, time.Now())
		if err := format.Write(cmd.OutOrStdout(), findings); err != nil {
			return err
		}
		switch {
		case len(findings.Errors) > 0:
			return errors.New("the config is not valid")
		case *strict && len(findings.Warnings) > 0:
			return fmt.Errorf("%s, and --strict allows none", terminal.Plural(len(findings.Warnings), "warning"))
		default:
			return nil
		}
	}
	return cmd
}

func addReportFlag(cmd *cobra.Command) *report.Format {
	format := report.Text
	cmd.Flags().VarP(&format, "output", "o", "the form of the result")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{string(report.Text), string(report.JSON)}, cobra.ShellCompDirectiveNoFileComp))
	return &format
}
