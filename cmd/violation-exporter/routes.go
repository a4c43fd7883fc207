package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/routetool"
	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/routes"
	"github.com/violation-exporter/violation-exporter/sinks/terminal"
)

func newRoutesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "routes",
		Short: "Show, explain, test and compare routes, offline",
		Args:  cobra.ArbitraryArgs,
		// Left to itself, cobra answers a misspelt subcommand with help and success.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			unknown := &routes.UnknownError{What: "command", Got: args[0]}
			for _, sub := range cmd.Commands() {
				unknown.Known = append(unknown.Known, sub.Name())
			}
			return unknown
		},
	}
	cmd.AddCommand(newRoutesShowCommand(), newRoutesExplainCommand(), newRoutesTestCommand(), newRoutesDiffCommand())
	return cmd
}

func newRoutesShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show --config FILE",
		Short:   "Print the route tree and the mutes",
		Example: "  violation-exporter routes show --config config.yaml",
		Args:    cobra.NoArgs,
	}
	path := cmd.Flags().String("config", "", "the config `file`")
	teamFiles, format := addViolationRoutesFlag(cmd), addReportFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := loadRoutes(cmd, *path)
		if err != nil {
			return err
		}
		objects, err := routetool.ReadViolationRoutes(*teamFiles)
		if err != nil {
			return err
		}
		return format.Write(cmd.OutOrStdout(), routetool.Show(cfg, objects, time.Now()))
	}
	return cmd
}

func newRoutesExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain --config FILE [NAME=VALUE...]",
		Short: "Show where a violation would go, and why",
		Long: `Show the path that a violation takes, the matcher that turned it away from each
other route, and who is told.

Describe the violation with the names that matchers use. Unless they are given,
cluster is the config's, action is deny, stuck is false, blocked follows stuck,
enforced follows action, severity follows both, and the rest is empty.`,
		Example:           "  violation-exporter routes explain --config config.yaml namespace=payments namespace.labels.env=prod stuck=true",
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	path := cmd.Flags().String("config", "", "the config `file`")
	teamFiles := addViolationRoutesFlag(cmd)
	at, format := addAtFlag(cmd, "mutes, snoozes and time intervals"), addReportFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		values, err := routetool.ParseValues(args)
		if err != nil {
			return err
		}
		cfg, err := loadRoutes(cmd, *path)
		if err != nil {
			return err
		}
		objects, err := routetool.ReadViolationRoutes(*teamFiles)
		if err != nil {
			return err
		}
		explanation, err := routetool.Explain(cfg, objects, values, at())
		if err != nil {
			return err
		}
		return format.Write(cmd.OutOrStdout(), explanation)
	}
	return cmd
}

func newRoutesTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test FILE...",
		Short: "Run unit tests of routes",
		Long: `Run unit tests of routes, and exit with 1 if one fails. A file looks like this:

  config: config.yaml
  violation_routes: [payments/alerts.yaml]   # optional
  tests:
    - name: a stuck rollout pages
      violation: {namespace: payments, stuck: true}
      receivers: [pager, payments]`,
		Example: "  violation-exporter routes test routes_test.yaml",
		Args:    cobra.MinimumNArgs(1),
	}
	path := cmd.Flags().String("config", "", "the config `file`, in place of the one that each file of tests names")
	format := addReportFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, files []string) (err error) {
		var cfg *config.Config
		if *path != "" {
			cfg, err = loadRoutes(cmd, *path)
			if err != nil {
				return err
			}
		}
		results := routetool.Test(files, cfg)
		if err := format.Write(cmd.OutOrStdout(), results); err != nil {
			return err
		}
		switch {
		case len(results.Errors) > 0:
			return errors.New("some tests could not run")
		case results.Failed > 0:
			return fmt.Errorf("%s failed", terminal.Plural(results.Failed, "test"))
		default:
			return nil
		}
	}
	return cmd
}

// loadRoutes loads a config, and prints its warnings apart from the result.
func loadRoutes(cmd *cobra.Command, path string) (*config.Config, error) {
	if path == "" {
		return nil, errors.New("name the config file with --config")
	}
	cfg, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	for _, warning := range cfg.Warnings {
		warning.Message = "warning: " + warning.Message
		cmd.PrintErrln(warning)
	}
	return cfg, nil
}

func addViolationRoutesFlag(cmd *cobra.Command) *[]string {
	return cmd.Flags().StringSlice("violation-routes", nil, "`files` of manifests whose ViolationRoutes apply too")
}

// addAtFlag returns a function that gives the flag's time, or else the present.
func addAtFlag(cmd *cobra.Command, judged string) func() time.Time {
	formats := []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly}
	at := cmd.Flags().Time("at", time.Time{}, formats, "the `time` at which "+judged+" are judged, such as 2030-01-31T03:00:00Z (default now)")
	return func() time.Time {
		if at.IsZero() {
			return time.Now()
		}
		return *at
	}
}
