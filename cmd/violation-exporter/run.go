package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/violation-exporter/violation-exporter/cmd/violation-exporter/internal/report"
	"github.com/violation-exporter/violation-exporter/exporter"
)

// gcPercent is far below Go's default of 100. Most of the heap is long-lived, and
// little garbage is made beside it. Below this, a takeover grows markedly slower.
const gcPercent = 15

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Watch a cluster and deliver its violations",
		Long: `Watch a cluster and deliver its violations.

The config is read again when the file changes, and on SIGHUP. In a Pod, the
state and a Lease are kept in the Pod's namespace unless --state is given.`,
		Example: `  violation-exporter run --config config.yaml --dry-run
  violation-exporter run --config config.yaml --state /var/lib/violation-exporter`,
		Args: noArguments,
	}
	var o exporter.RunOptions
	flags := cmd.Flags()
	flags.StringVar(&o.ConfigFile, "config", "", "the config `file`; without one, everything goes to stdout")
	kubeconfig := flags.String("kubeconfig", "", "the kubeconfig `file`; by default kubectl's, or the Pod's own credentials")
	kubeContext := flags.String("context", "", "the `name` of the kubeconfig's context; by default its current one")
	flags.StringVar(&o.StateDirectory, "state", "", "keep the state in this `directory`, for a single replica")
	flags.StringVar(&o.StateNamespace, "state-namespace", "", "keep the state, and a Lease, in this `namespace`")
	flags.StringVar(&o.Name, "name", "violation-exporter", "the `name` of the Lease, which also begins those of the state's ConfigMaps")
	flags.StringVar(&o.Identity, "identity", "", "this replica's `name` in the Lease; by default the host's")
	flags.DurationVar(&o.LeaseDuration, "lease-duration", 12*time.Second, "how long a standby waits for a leader that has died")
	flags.DurationVar(&o.WatchTimeout, "watch-timeout", 2*time.Minute, "how long a list or watch may last before it counts as stalled")
	flags.DurationVar(&o.ShutdownTimeout, "shutdown-timeout", 20*time.Second, "how long a stop may take to send and save")
	flags.StringVar(&o.MetricsAddress, "metrics-address", ":8080", "the `address` of /metrics, /healthz and /readyz; empty for none")
	addUIFlags(cmd, &o.UIAddress, &o.UIAllowedHosts)
	uiAuth := flags.String("ui-auth", "none", "the page's login, as a `mode`: none, or kubernetes to show a token's holder their own namespaces")
	completeWith(cmd, "ui-auth", "none", "kubernetes")
	flags.StringVar(&o.UIPeerAddress, "ui-peer-address", "", "with a login, the `address` at which standbys reach the leader; by default the page's host and a free port")
	flags.BoolVar(&o.DryRun, "dry-run", false, "print what each receiver would be told, and write nothing anywhere")
	format, logger := addReportFlag(cmd), addLogFlags(cmd)
	flags.Lookup("output").Usage = "the form of what --dry-run prints"

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		o.Log, err = logger()
		if err != nil {
			return err
		}
		defer func() {
			// What collects a JSON log would drop a last line that is none.
			if _, isJSON := o.Log.Handler().(*slog.JSONHandler); isJSON && err != nil {
				o.Log.Error("cannot run", "error", err)
				err = errLogged
			}
		}()
		for _, err := range misspeltVariables(cmd) {
			o.Log.Warn("environment variable ignored", "error", err)
		}
		// The command line's choice of state overrides the environment's.
		if directory := flags.Changed("state"); directory && !flags.Changed("state-namespace") {
			o.StateNamespace = ""
		} else if !directory && flags.Changed("state-namespace") {
			o.StateDirectory = ""
		}
		if flags.Changed("output") && !o.DryRun {
			return errors.New("--output is for --dry-run; a stdout receiver takes its format from the config")
		}
		o.UIKubernetesAuth = strings.EqualFold(*uiAuth, "kubernetes")
		if !o.UIKubernetesAuth && !strings.EqualFold(*uiAuth, "none") {
			return fmt.Errorf("--ui-auth must be none or kubernetes, not %q", *uiAuth)
		}
		if err := checkRunOptions(&o); err != nil {
			return err
		}
		if err := locateCluster(&o, *kubeconfig, *kubeContext); err != nil {
			return err
		}
		// The suffix keeps a restarted container from taking its predecessor's Lease for its own.
		host, _ := os.Hostname()
		o.Identity = cmp.Or(o.Identity, host, o.Name) + "_" + strings.ToLower(rand.Text()[:8])
		reload := make(chan os.Signal, 1)
		signal.Notify(reload, syscall.SIGHUP)
		defer signal.Stop(reload)
		o.Reload, o.Stdout, o.JSON, o.Version = reload, cmd.OutOrStdout(), *format == report.JSON, currentVersion()
		klog.SetSlogLogger(o.Log)
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(gcPercent)
		}
		defer context.AfterFunc(cmd.Context(), func() {
			o.Log.Info("stopping; a second signal ends the process at once", "timeout", o.ShutdownTimeout.String())
		})()
		return exporter.Run(cmd.Context(), o)
	}
	return cmd
}

func checkRunOptions(o *exporter.RunOptions) error {
	switch {
	case o.StateDirectory != "" && o.StateNamespace != "":
		return errors.New("give --state or --state-namespace, not both")
	case o.StateNamespace != "" && len(validation.IsDNS1123Label(o.StateNamespace)) > 0:
		return fmt.Errorf("--state-namespace %q is not the name of a namespace", o.StateNamespace)
	case len(validation.IsDNS1123Subdomain(o.Name)) > 0 || len(o.Name) > validation.LabelValueMaxLength:
		return fmt.Errorf("--name %q must be up to 63 lower-case letters, digits, dots and dashes", o.Name)
	case strings.Contains(o.Identity, "_"):
		return fmt.Errorf("--identity %q must have no underscore, which parts it from its suffix in the Lease", o.Identity)
	case o.LeaseDuration < time.Second || o.LeaseDuration%time.Second != 0:
		return errors.New("--lease-duration must be a whole number of seconds, and at least 1s")
	case o.WatchTimeout < 2*time.Second:
		return errors.New("--watch-timeout must be at least 2s")
	case o.ShutdownTimeout <= 0:
		return errors.New("--shutdown-timeout must be more than 0s")
	default:
		return nil
	}
}

// kubeconfigLoader reads the files that kubectl would.
func kubeconfigLoader(kubeconfig, kubeContext string) clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: kubeContext})
}

// locateCluster finds the API server as kubectl does. With a Pod's own
// credentials, the state goes to the Pod's namespace by default.
func locateCluster(o *exporter.RunOptions, kubeconfig, kubeContext string) (err error) {
	loader := kubeconfigLoader(kubeconfig, kubeContext)
	o.Kubernetes, err = loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("found no cluster: give --kubeconfig, set KUBECONFIG, or run in a Pod; replay works without one")
	}
	if err != nil {
		return fmt.Errorf("kubeconfig: %w", err)
	}
	if file, err := loader.RawConfig(); err != nil || len(file.Clusters) > 0 || o.StateDirectory != "" || o.StateNamespace != "" {
		return err
	}
	o.StateNamespace, _, err = loader.Namespace()
	return err
}
