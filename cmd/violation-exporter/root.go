package main

import (
	"fmt"
	"log/slog"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

func newRootCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "violation-exporter",
		Short: "Tell each team which of its workloads breaks which policy",
		Long: `Watch the violations of Gatekeeper, Kyverno, Pod Security and admission policies,
fold them into one per workload and policy, and route them by namespace to
Alertmanager, Slack, Teams, Kafka, OTLP, Events, a webhook or stdout.

Each flag can be set in the environment: --state-namespace as
` + envPrefix + `STATE_NAMESPACE.`,
		Version:           currentVersion(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: flagsFromEnvironment,
	}
	cmd.SetVersionTemplate(versionLine() + "\n")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	cmd.AddCommand(newRunCommand(), newListCommand(), newReplayCommand(), newPreflightCommand(), newCheckCommand(), newRoutesCommand(), newVersionCommand())
	return cmd
}

// noArguments replaces cobra.NoArgs, which takes a forgotten flag for an unknown command.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	hint := "see " + cmd.CommandPath() + " --help"
	if _, err := strconv.ParseBool(args[0]); err == nil {
		hint = "a switch takes its value after =, as in --dry-run=false"
	} else if cmd.Flags().Lookup("config") != nil {
		hint = "name a config file with --config"
	}
	return fmt.Errorf("unexpected argument %q; %s", args[0], hint)
}

var logLevels = map[string]slog.Level{
	"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "warning": slog.LevelWarn, "error": slog.LevelError,
}

// addLogFlags returns a function that builds the logger once the flags are parsed.
func addLogFlags(cmd *cobra.Command) func() (*slog.Logger, error) {
	level := cmd.Flags().String("log-level", "info", "the least `level` to log: debug, info, warn or error")
	format := cmd.Flags().String("log-format", "text", "the `form` of the log: text or json")
	completeWith(cmd, "log-level", "debug", "info", "warn", "error")
	completeWith(cmd, "log-format", "text", "json")
	return func() (*slog.Logger, error) {
		least, known := logLevels[strings.ToLower(*level)]
		if !known {
			return nil, fmt.Errorf("--log-level must be debug, info, warn or error, not %q", *level)
		}
		options := &slog.HandlerOptions{Level: least}
		switch strings.ToLower(*format) {
		case "text":
			return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options)), nil
		case "json":
			return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options)), nil
		default:
			return nil, fmt.Errorf("--log-format must be text or json, not %q", *format)
		}
	}
}

func completeWith(cmd *cobra.Command, flag string, values ...string) {
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func addUIFlags(cmd *cobra.Command, address *string, hosts *[]string) {
	cmd.Flags().StringVar(address, "ui-address", "127.0.0.1:8081", "the `address` of the web page, which without a login shows every tenant's data; empty for none")
	cmd.Flags().StringSliceVar(hosts, "ui-allowed-hosts", nil, "host `names` that the page answers to, besides localhost")
}
