package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/report"
	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter"
)

func newReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay [--config FILE] FILE...",
		Short: "Show who would be told what, from saved objects",
		Long: `Run saved objects through the same pipeline as run, on the files' own clock, and
print what each receiver would be told. It contacts nobody.

A file can hold what kubectl get prints with -o json or -o yaml: objects, lists
or watch events. - is standard input. Save Pods, their controllers and
Namespaces along with the Events, or violations cannot be traced to workloads.

A Constraint lists only 20 findings. For the rest, add the log of Gatekeeper's
audit Pod, as kubectl logs prints it.`,
		Example: `  kubectl get events,ns,pods,rs,deploy,sts,ds,jobs,cronjobs -A -o json > cluster.json
  kubectl get constraints -o json > constraints.json
  kubectl logs -n gatekeeper-system deploy/gatekeeper-audit > audit.log
  violation-exporter replay --config config.yaml cluster.json constraints.json audit.log
  violation-exporter replay --serve cluster.json`,
	}
	var o exporter.ReplayOptions
	path := cmd.Flags().String("config", "", "the config `file`; without one, everything goes to stdout")
	serve := cmd.Flags().Bool("serve", false, "serve the web page for the result, until interrupted")
	addUIFlags(cmd, &o.UIAddress, &o.UIAllowedHosts)
	format, logger := addReportFlag(cmd), addLogFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, files []string) (err error) {
		if len(files) == 0 {
			return errors.New("name the files to replay, or - for standard input; see replay --help")
		}
		o.Log, err = logger()
		if err != nil {
			return err
		}
		o.Config = config.Default()
		if *path != "" {
			o.Config, err = loadRoutes(cmd, *path)
			if err != nil {
				return err
			}
		}
		if !*serve {
			o.UIAddress = ""
		}
		o.Files, o.Stdin, o.Stdout = files, cmd.InOrStdin(), cmd.OutOrStdout()
		o.JSON, o.Version = *format == report.JSON, currentVersion()
		return exporter.Replay(cmd.Context(), o)
	}
	return cmd
}
