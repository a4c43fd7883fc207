package exporter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/exporter/internal/preflight"
	"github.com/violation-exporter/violation-exporter/exporter/internal/preflight/output"
)

// PreflightOptions are the arguments of Preflight. docs/commands.md describes the flags of the same names.
type PreflightOptions struct {
	Kubernetes *rest.Config
	// Files are files and folders. The name "-" stands for Stdin.
	Files []string
	Stdin io.Reader
	// Live checks the workloads in the cluster, in place of Files.
	Live bool
	// PodsOnly sends only the workloads' Pods, and not the objects of Files themselves.
	PodsOnly bool
	// Namespace is for objects that name none. With Live it is the one to check, and empty for all.
	Namespace string
	// ClusterName is the config's cluster, which is part of each fingerprint.
	ClusterName    string
	StandInAccount string
	// Rate is the most requests to make in a second, and must be positive.
	Rate          int
	FailOnWarning bool
	// Output is text, json, sarif or github.
	Output string
	Stdout io.Writer
	// Terminal, if set, shows the progress.
	Terminal io.Writer
	Version  string
}

// Preflight asks the cluster, with server-side dry runs, whether it would admit
// the objects and their Pods, and prints the answers. The exit code is 0 if it
// would, 1 on a denial, and 2 if that could not be told or there is an error.
func Preflight(ctx context.Context, o PreflightOptions) (exitCode int, err error) {
	printer, err := output.For(o.Output)
	if err != nil {
		return preflight.ExitUnknown, err
	}
	if o.Rate < 1 {
		return preflight.ExitUnknown, errors.New("the rate must be at least 1")
	}
	terminal := cmp.Or(o.Terminal, io.Discard)
	report := preflight.Run(ctx, preflight.Options{
		Kubernetes: o.Kubernetes, Paths: o.Files, Stdin: o.Stdin, Live: o.Live, PodsOnly: o.PodsOnly, Namespace: o.Namespace,
		Cluster: o.ClusterName, StandIn: cmp.Or(o.StandInAccount, "default"), Rate: o.Rate, Progress: showProgress(terminal),
	})
	fmt.Fprint(terminal, clearLine)
	result := output.Result{Report: report, Live: o.Live, ExitCode: report.ExitCode(o.FailOnWarning), Version: o.Version}
	if err := printer.Print(o.Stdout, result); err != nil {
		return preflight.ExitUnknown, err
	}
	return result.ExitCode, nil
}

const clearLine = "\r\x1b[K"

// showProgress rewrites one line, at most ten times a second.
func showProgress(terminal io.Writer) func(done, total int) {
	var shown time.Time
	return func(done, total int) {
		if time.Since(shown) >= 100*time.Millisecond {
			shown = time.Now()
			fmt.Fprintf(terminal, "%sChecked %d of %d", clearLine, done, total)
		}
	}
}
