package saved

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/pipeline"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// Tell takes what a receiver would be sent.
type Tell func(receiver, target string, batch []sinks.Message) []sinks.Result

type player struct {
	*pipeline.Pipeline
	config    *config.Config
	tell      Tell
	now       schedule.Instant
	feeds     map[string]*pipeline.Feed
	receivers []*deliver.Receiver
}

// Play runs the input through a new pipeline, and returns that, stopped at the
// end. Objects that were saved as they stood are the cluster at the start, and
// watch events follow in order of time. Only the kinds in the input count as listed, so
// that a file of Events alone does not say that every Pod is gone.
func (in *Input) Play(cfg *config.Config, m *metrics.Metrics, log *slog.Logger, tell Tell) (*pipeline.Pipeline, error) {
	p := &player{config: cfg, tell: tell, feeds: map[string]*pipeline.Feed{}}
	p.Pipeline = pipeline.New(cfg, func() time.Time { return p.now.Time() }, m, log)
	if err := p.Lead(context.Background(), nil); err != nil {
		return nil, err
	}
	p.Reconfigure(cfg, func(receiver func(string) *deliver.Receiver) {
		for _, spec := range cfg.Receivers {
			p.receivers = append(p.receivers, receiver(spec.Name))
		}
	})
	standing, changes, start := in.order()
	firstAudits, laterAudits, start := orderAudits(p.readable(in.logs, log), len(standing) > 0, len(changes) > 0, start)
	// Files with no time in them at all still need a clock.
	p.now = max(start, schedule.At(time.Unix(1, 0)))

	for _, kind := range slices.SortedFunc(maps.Values(in.kinds), func(a, b decode.Kind) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(a.Resource, b.Resource))
	}) {
		if p.feeds[kind.Resource] != nil {
			continue
		}
		feed := p.Feed(kind)
		p.feeds[kind.Resource] = feed
		feed.BeginList()
		for _, r := range standing {
			if r.kind.Resource == kind.Resource {
				p.apply(r)
			}
		}
		feed.EndList()
	}
	for _, a := range firstAudits {
		p.PutAudit(a.pod, a.LoggedAudit)
	}
	p.Start()
	for _, c := range changes {
		laterAudits = p.auditUntil(laterAudits, c.at)
		p.runUntil(c.at)
		p.apply(c.record)
	}
	p.auditUntil(laterAudits, schedule.Never)
	p.runOut()
	return p.Pipeline, nil
}

func (p *player) apply(r record) {
	feed := p.feeds[r.kind.Resource]
	object, err := r.decode()
	switch {
	case r.kind.Role == decode.Others && (err != nil || decode.Meta(object).Name == ""):
		// Files hold documents that are no API objects too, such as a kustomization.
	case err != nil:
		feed.Unreadable(object, r.errorf("%w", err))
	case decode.Meta(object).Name == "":
		feed.Unreadable(object, r.errorf("it has no metadata.name"))
	case r.change == "DELETED":
		feed.Delete(object)
	default:
		feed.Put(object)
	}
}

// runOut lets the waits end that only the end of the input has cut short. That
// end is no evidence, so nothing expires.
func (p *player) runOut() {
	last := *p.config
	last.Lifecycle.ExpireDenialsAfter, last.Lifecycle.ExpireFindingsAfter = math.MaxInt64, math.MaxInt64
	last.Lifecycle.RememberEndedFor = math.MaxInt64
	p.Configure(&last)
	p.EndAudits()
	p.runUntil(p.now.Add(last.Lifecycle.OwnerWait).Add(last.Lifecycle.ResolveDelay))
	p.Hurry()
	p.runUntil(p.now)
}

// runUntil moves the clock from each deadline to the next. It never goes back.
func (p *player) runUntil(end schedule.Instant) {
	for {
		p.Tick()
		next := schedule.Never
		for i, r := range p.receivers {
			batch, again := p.Take(r)
			for batch != nil {
				p.Done(batch, p.tell(p.config.Receivers[i].Name, batch.Target, batch.Messages))
				batch, again = p.Take(r)
			}
			next = min(next, again)
		}
		next = min(next, p.Tick())
		if next > max(end, p.now) {
			p.now = max(p.now, end)
			return
		}
		p.now = max(p.now, next)
	}
}

func (r record) decode() (runtime.Object, error) {
	if !r.newerEvent {
		object := r.kind.New()
		return object, unpack(r.object, object)
	}
	var e eventsv1.Event
	err := unpack(r.object, &e)
	core := &corev1.Event{
		ObjectMeta: e.ObjectMeta, InvolvedObject: e.Regarding, Related: e.Related,
		Type: e.Type, Reason: e.Reason, Message: e.Note, Source: e.DeprecatedSource, Count: e.DeprecatedCount,
		EventTime: e.EventTime, FirstTimestamp: e.DeprecatedFirstTimestamp, LastTimestamp: e.DeprecatedLastTimestamp,
	}
	if e.Series != nil {
		core.Series = &corev1.EventSeries{Count: e.Series.Count, LastObservedTime: e.Series.LastObservedTime}
	}
	return core, err
}
