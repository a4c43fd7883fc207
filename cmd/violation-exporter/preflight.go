package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter"
)

// couldNotTell is preflight's exit code for any error, since 1 says that something was denied.
const couldNotTell = 2

// preflightFlags are the flags that are not options of exporter.Preflight as they stand.
type preflightFlags struct {
	kubeconfig, context, config, failOn string
	allNamespaces                       bool
	timeout                             time.Duration
}

func newPreflightCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preflight FILE|DIR|-... | preflight --live",
		Short: "Ask the cluster whether it would admit manifests and their Pods",
		Long: `Send each object to the cluster as a server-side dry run, with the Pods that its
controller would create, and print what policies deny or warn of. It changes
nothing, but a dry run needs the right to create.

It exits with 0 when nothing is denied, 1 on a denial, and 2 when it could not
tell. The API server stops at the first admission step that refuses, so a fix can
reveal another denial.`,
		Example: `  violation-exporter preflight -n shop manifests/
  helm template shop ./chart | violation-exporter preflight -n shop -
  violation-exporter preflight --live -A`,
	}
	var o exporter.PreflightOptions
	var f preflightFlags
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file`; by default kubectl's, or the Pod's own credentials")
	flags.StringVar(&f.context, "context", "", "the `name` of the kubeconfig's context; by default its current one")
	flags.StringVarP(&o.Namespace, "namespace", "n", "", "the `namespace` of objects that name none, or the one for --live; by default the context's")
	flags.BoolVar(&o.Live, "live", false, "check whether the workloads that run could replace a Pod, in place of files")
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "with --live, check every namespace")
	flags.BoolVar(&o.PodsOnly, "pods-only", false, "send only the workloads' Pods, whose Events the daemon can always tell from real ones")
	flags.StringVar(&f.failOn, "fail-on", "deny", "the least `verdict` that exits with 1: deny or warn")
	flags.StringVarP(&o.Output, "output", "o", "text", "the `form` of the result: text, json, sarif or github")
	flags.StringVar(&f.config, "config", "", "the daemon's config `file`, whose cluster is part of each fingerprint")
	flags.StringVar(&o.ClusterName, "cluster-name", "", "that cluster's `name`, in place of --config")
	flags.StringVar(&o.StandInAccount, "stand-in-account", "default", "the `ServiceAccount` to check a Pod with when its own does not exist yet")
	flags.IntVar(&o.Rate, "rate", 300, "the most `requests` to make in a second")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Minute, "how long to go on before the rest counts as could not tell")
	completeWith(cmd, "fail-on", "deny", "warn")
	completeWith(cmd, "output", "text", "json", "sarif", "github")

	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		o.Files, o.Stdin, o.Stdout, o.Version = files, cmd.InOrStdin(), cmd.OutOrStdout(), currentVersion()
		if err := f.check(&o); err != nil {
			return err
		}
		if err := f.complete(&o); err != nil {
			return err
		}
		if stderr, ok := cmd.ErrOrStderr().(*os.File); ok && term.IsTerminal(int(stderr.Fd())) {
			o.Terminal = stderr
		}
		// client-go would log each wait for the rate, and each error that is reported anyway.
		klog.SetLogger(logr.Discard())
		// With a deadline on the context, the rate limiter would give up early, in words of its own.
		ctx, cancel := context.WithCancelCause(cmd.Context())
		defer cancel(nil)
		timer := time.AfterFunc(f.timeout, func() { cancel(fmt.Errorf("the --timeout of %s ran out", f.timeout)) })
		defer timer.Stop()
		code, err := exporter.Preflight(ctx, o)
		if err == nil && code != 0 {
			return exitCode(code)
		}
		return err
	}
	return cmd
}

func (f *preflightFlags) check(o *exporter.PreflightOptions) error {
	failOn := strings.ToLower(f.failOn)
	switch {
	case o.Live && len(o.Files) > 0:
		return errors.New("--live checks the workloads in the cluster, and takes no file")
	case !o.Live && len(o.Files) == 0:
		return errors.New("name files or folders, - for standard input, or --live; see preflight --help")
	case f.allNamespaces && !o.Live:
		return errors.New("--all-namespaces is for --live")
	case f.allNamespaces && o.Namespace != "":
		return errors.New("give --namespace or --all-namespaces, not both")
	case o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0:
		return fmt.Errorf("--namespace %q is not the name of a namespace", o.Namespace)
	case len(validation.IsDNS1123Subdomain(o.StandInAccount)) > 0:
		return fmt.Errorf("--stand-in-account %q is not the name of a ServiceAccount", o.StandInAccount)
	case failOn != "deny" && failOn != "warn":
		return fmt.Errorf("--fail-on must be deny or warn, not %q", f.failOn)
	case f.timeout <= 0:
		return errors.New("--timeout must be more than 0s")
	default:
		return nil
	}
}

// complete fills in the options that come from the config and the kubeconfig.
func (f *preflightFlags) complete(o *exporter.PreflightOptions) error {
	o.FailOnWarning = strings.EqualFold(f.failOn, "warn")
	if f.config != "" && o.ClusterName == "" {
		cfg, err := config.Load(f.config)
		if err != nil {
			return err
		}
		o.ClusterName = cfg.Cluster
	}
	loader := kubeconfigLoader(f.kubeconfig, f.context)
	kubernetes, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("found no cluster: give --kubeconfig, set KUBECONFIG, or run in a Pod")
	} else if err != nil {
		return fmt.Errorf("kubeconfig: %w", err)
	}
	o.Kubernetes = kubernetes
	if o.Namespace == "" && !f.allNamespaces {
		o.Namespace, _, err = loader.Namespace()
	}
	return err
}
