package teams

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"path"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/config/teamroutes"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
)

const (
	pollEvery       = 200 * time.Millisecond
	writesPerSecond = 50
	requestTimeout  = 10 * time.Second
	retryAfter      = 10 * time.Second
)

// Source is a Registry behind its lock.
type Source interface {
	NextTeamReport() *Report
	ReportTeamAgain(namespace string, after time.Duration)
	CompleteViolationRoute(*v1alpha1.ViolationRoute)
}

// Writer keeps the statuses of ViolationRoutes up to date. Only the leader runs one.
type Writer struct {
	source Source
	client rest.Interface
	log    *slog.Logger

	pace     *rate.Limiter
	complain rate.Sometimes
}

// NewWriter returns a Writer that uses client for paths of its own.
func NewWriter(source Source, client rest.Interface, log *slog.Logger) *Writer {
	return &Writer{
		source: source, client: client, log: log,
		pace: rate.NewLimiter(writesPerSecond, writesPerSecond), complain: rate.Sometimes{Interval: time.Minute},
	}
}

// Run writes until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for ctx.Err() == nil {
		if report := w.source.NextTeamReport(); report != nil {
			w.write(ctx, report)
			continue
		}
		select {
		case <-ctx.Done():
		case <-poll.C:
		}
	}
}

func (w *Writer) write(ctx context.Context, report *Report) {
	updates := report.updates()
	if len(updates) > teamroutes.MaxPerNamespace {
		// A namespace with thousands of objects takes turns with the others.
		updates = updates[:teamroutes.MaxPerNamespace]
		w.source.ReportTeamAgain(report.Namespace, 0)
	}
	for _, u := range updates {
		err := w.send(ctx, u)
		switch {
		case err == nil, apierrors.IsNotFound(err):
		case ctx.Err() != nil:
			return
		case apierrors.IsConflict(err):
			// The watch is about to bring the newer version.
			w.source.ReportTeamAgain(report.Namespace, 0)
		default:
			w.complain.Do(func() {
				w.log.Warn("cannot write the status of a ViolationRoute, and will try again; its rules apply all the same",
					"namespace", report.Namespace, "name", u.object.Name, "error", err)
			})
			// Its other objects would likely fail too, and keep other namespaces waiting.
			w.source.ReportTeamAgain(report.Namespace, retryAfter)
			return
		}
	}
}

func (w *Writer) send(ctx context.Context, u update) error {
	if err := w.pace.Wait(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	location := path.Join("/apis", v1alpha1.Group, v1alpha1.Version, "namespaces", u.object.Namespace, v1alpha1.Resource, u.object.Name)
	if u.fetch {
		return w.fetch(ctx, location)
	}
	status, err := json.Marshal(u.status)
	if err != nil {
		return err
	}
	// Naming the version makes the write fail if the object has changed since the status was worked out.
	patch := fmt.Appendf(nil, `[{"op":"replace","path":"/metadata/resourceVersion","value":%q},{"op":"add","path":"/status","value":%s}]`,
		u.object.ResourceVersion, status)
	return w.client.Patch(types.JSONPatchType).AbsPath(location, "status").SetHeader("Accept", runtime.ContentTypeJSON).Body(patch).Do(ctx).Error()
}

func (w *Writer) fetch(ctx context.Context, location string) error {
	data, err := w.client.Get().AbsPath(location).SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	if err != nil {
		return err
	}
	fetched := &v1alpha1.ViolationRoute{}
	if err := json.Unmarshal(data, fetched); err != nil {
		return err
	}
	w.source.CompleteViolationRoute(fetched)
	return nil
}
