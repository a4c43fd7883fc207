package exporter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/rehearse"
	"github.com/violation-exporter/violation-exporter/exporter/internal/saved"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/internal/web"
	"github.com/violation-exporter/violation-exporter/routes"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// ReplayOptions are the arguments of Replay. All but JSON and the UI's are required.
type ReplayOptions struct {
	Config *config.Config
	// Files are read in order. The name "-" stands for Stdin.
	Files  []string
	Stdin  io.Reader
	Stdout io.Writer
	// JSON prints records in place of text.
	JSON bool
	// UIAddress, if set, serves the page afterwards, until the context ends.
	UIAddress      string
	UIAllowedHosts []string
	Log            *slog.Logger
	Version        string
}

// Replay runs the pipeline over saved objects, and prints what each receiver
// would be told. It contacts none.
func Replay(ctx context.Context, o ReplayOptions) error {
	cfg := rehearse.Config(o.Config, o.Log)
	account := rehearse.NewAccount(cfg, o.Stdout, o.JSON)
	m := metrics.New(prometheus.NewRegistry())
	p, err := play(cfg, m, o.Stdin, o.Log, o.Files, account.Tell)
	if err != nil {
		return err
	}
	account.Unreadable, account.Untrusted = total(m.Unreadable), total(m.Untrusted)
	account.Notices = p.Overview().Notices
	for _, gap := range p.AuditGaps(replayCure) {
		o.Log.Warn("an audit is not whole", "gap", gap.Text, "cure", gap.Cure)
	}
	if err := account.Close(p.Violations()); err != nil || o.UIAddress == "" {
		return err
	}
	stop, err := serve("ui", o.UIAddress, web.New(replayed{p, o.Version, cfg.Lifecycle.RememberEndedFor}, o.UIAllowedHosts), o.Log)
	if err != nil {
		return err
	}
	defer stop()
	<-ctx.Done()
	return nil
}

// Subjects returns what matchers see of each violation that is open at the end
// of saved objects, in no order. The file name "-" stands for stdin.
func Subjects(cfg *config.Config, stdin io.Reader, log *slog.Logger, files []string) ([]routes.Subject, error) {
	subjects, _, err := SubjectsAndViolationRoutes(cfg, stdin, log, files)
	return subjects, err
}

// SubjectsAndViolationRoutes is Subjects, and also returns the ViolationRoutes that exist at the end.
func SubjectsAndViolationRoutes(cfg *config.Config, stdin io.Reader, log *slog.Logger, files []string) ([]routes.Subject, []*v1alpha1.ViolationRoute, error) {
	cfg = rehearse.Config(cfg, slog.New(slog.DiscardHandler))
	p, err := play(cfg, metrics.New(prometheus.NewRegistry()), stdin, log, files, func(_, _ string, batch []sinks.Message) []sinks.Result {
		return sinks.All(len(batch), nil)
	})
	if err != nil {
		return nil, nil, err
	}
	return p.Subjects(), p.ViolationRoutes(), nil
}

func play(cfg *config.Config, m *metrics.Metrics, stdin io.Reader, log *slog.Logger, files []string, tell saved.Tell) (*pipeline.Pipeline, error) {
	var input saved.Input
	for _, name := range files {
		if err := read(&input, name, stdin); err != nil {
			return nil, err
		}
	}
	if input.Empty() {
		log.Warn("the input has no Event, workload, policy or report", "other_objects", input.Ignored)
	} else if !input.HasObjects() {
		log.Warn("the input has no Pod, controller or Namespace, so each object stands alone, and routes see no labels; save those too")
	}
	return input.Play(cfg, m, log, tell)
}

// total sums a counter over its labels.
func total(counter *prometheus.CounterVec) int {
	registry := prometheus.NewRegistry()
	registry.MustRegister(counter)
	// Gathering fails only for collectors that disagree, and there is one.
	families, _ := registry.Gather()
	var sum float64
	for _, family := range families {
		for _, series := range family.GetMetric() {
			sum += series.GetCounter().GetValue()
		}
	}
	return int(sum)
}

func read(input *saved.Input, name string, stdin io.Reader) error {
	if name == "-" {
		return input.Read("stdin", stdin)
	}
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		return fmt.Errorf("%s: is a folder; name the files in it", name)
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(input.Read(name, file), file.Close())
}

type replayed struct {
	*pipeline.Pipeline
	version string
	// window is the config's. The pipeline's own was lifted at the end of the input.
	window time.Duration
}

func (r replayed) Retention() status.Retention {
	return status.Retention{Window: r.window, Cut: r.Pipeline.Retention().Cut}
}

func (r replayed) Brief() status.Overview { return r.Overview() }

func (r replayed) Overview() status.Overview {
	o := r.Pipeline.Overview()
	o.Mode, o.Version = "replay", r.version
	o.Notices = append(o.Notices, r.AuditGaps(replayCure)...)
	return o
}

func replayCure(string) string { return "Add the audit Pod's log to the files; see replay --help." }
