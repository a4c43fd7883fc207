package pipeline

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/teams"
	"github.com/violation-exporter/violation-exporter/routes"
)

// teamRouteStore takes ViolationRoutes.
type teamRouteStore struct{ p *Pipeline }

func (s teamRouteStore) put(object runtime.Object, _ bool, now schedule.Instant) {
	route := object.(*v1alpha1.ViolationRoute)
	if route.Namespace == "" {
		// Only a file can hold such an object.
		s.p.leaveOut(v1alpha1.Kind, object, errors.New("it has no metadata.namespace, and applies only to its own"))
		return
	}
	s.p.term.teams.Put(route, now)
}

func (s teamRouteStore) delete(object runtime.Object, now schedule.Instant) {
	s.p.term.teams.Delete(object.(*v1alpha1.ViolationRoute), now)
}

func (s teamRouteStore) keepOnly(listed func(model.Hash) bool, now schedule.Instant) {
	s.p.term.teams.DeleteFunc(func(route *v1alpha1.ViolationRoute) bool { return !listed(decode.UID(route)) }, now)
}

// teamViolations gives the registry of ViolationRoutes the violations of a term.
type teamViolations struct {
	p *Pipeline
	t *term
}

func (v teamViolations) Reroute(namespace string) func(int, schedule.Instant) bool {
	left := v.t.tracker.InNamespace(namespace)
	return func(n int, now schedule.Instant) bool {
		n = min(n, len(left))
		for _, e := range left[:n] {
			// It may have ended since the list was made.
			if e.Open() {
				v.t.ledger.Changed(e, now)
			}
		}
		left = left[n:]
		return len(left) > 0
	}
}

func (v teamViolations) Subjects(namespace string) []routes.Subject {
	var subjects []routes.Subject
	for _, e := range v.t.tracker.InNamespace(namespace) {
		subjects = append(subjects, *v.t.ledger.Subject(e))
	}
	return subjects
}

func (v teamViolations) NotReady(fault string) {
	v.p.warn("a ViolationRoute is not ready", "error", fault)
}

// NextTeamReport implements teams.Source.
func (p *Pipeline) NextTeamReport() *teams.Report {
	now := p.lock()
	defer p.mu.Unlock()
	if !p.running() {
		return nil
	}
	return p.term.teams.NextReport(now)
}

// ReportTeamAgain implements teams.Source.
func (p *Pipeline) ReportTeamAgain(namespace string, after time.Duration) {
	now := p.lock()
	defer p.mu.Unlock()
	p.term.teams.ReportAgain(namespace, now.Add(after))
}

// CompleteViolationRoute implements teams.Source.
func (p *Pipeline) CompleteViolationRoute(fetched *v1alpha1.ViolationRoute) {
	now := p.lock()
	defer p.unlock(now)
	p.term.teams.Complete(fetched, now)
}

// ViolationRoutes returns those that are known, in no order. The caller must not change them.
func (p *Pipeline) ViolationRoutes() []*v1alpha1.ViolationRoute {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.running() {
		return nil
	}
	return p.term.teams.Objects()
}
