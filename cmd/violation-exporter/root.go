package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const envPrefix = "VIOLATION_EXPORTER_"

func newRootCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "violation-exporter",
		Short: "Tell each team which of its workloads breaks which policy",
		Long: `Watch the violations of Gatekeeper, Kyverno, Pod Security and admission policies,
fold them into one per workload and policy, and route them by namespace to
Alertmanager, Slack, Kafka, a webhook or stdout.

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
	cmd.AddCommand(newRunCommand(), newReplayCommand(), newCheckCommand(), newRoutesCommand(), newVersionCommand())
	return cmd
}

// flagsFromEnvironment fills in the flags that the command line left out.
func flagsFromEnvironment(cmd *cobra.Command, _ []string) error {
	var failure error
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		name := envPrefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value, set := os.LookupEnv(name)
		if !set || flag.Changed || flag.Name == "help" || value == "" && flag.Value.Type() != "string" {
			return
		}
		if err := flag.Value.Set(value); err != nil {
			failure = cmp.Or(failure, fmt.Errorf("%s: %w", name, err))
		}
	})
	return failure
}

// addLogFlags returns a function that builds the logger once the flags are parsed.
func addLogFlags(cmd *cobra.Command) func() (*slog.Logger, error) {
	level := cmd.Flags().String("log-level", "info", "the least `level` to log: debug, info, warn or error")
	format := cmd.Flags().String("log-format", "text", "the `form` of the log: text or json")
	return func() (*slog.Logger, error) {
		var least slog.Level
		if err := least.UnmarshalText([]byte(*level)); err != nil {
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

func addUIFlags(cmd *cobra.Command, address *string, hosts *[]string) {
	cmd.Flags().StringVar(address, "ui-address", "127.0.0.1:8081", "the `address` of the web page, which shows every tenant's data; empty for none")
	cmd.Flags().StringSliceVar(hosts, "ui-allowed-hosts", nil, "host `names` that the page answers to, besides localhost")
}
