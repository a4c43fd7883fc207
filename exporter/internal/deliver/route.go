package deliver

import (
	"cmp"
	"maps"
	"slices"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/routes"
)

// Subject returns what matchers see of an episode.
func (l *Ledger) Subject(episode *model.Episode) *routes.Subject {
	s := &routes.Subject{}
	l.describe(s, episode)
	return s
}

// briefSubject is a Subject that is valid until the next call, and makes no garbage.
func (l *Ledger) briefSubject(episode *model.Episode) *routes.Subject {
	l.describe(&l.subject, episode)
	return &l.subject
}

func (l *Ledger) describe(s *routes.Subject, episode *model.Episode) {
	namespace := l.cache.NamespaceMetadata(episode.Namespace)
	*s = routes.Subject{
		Cluster: l.config.Cluster, Identity: episode.Identity(), Facts: episode.Facts(), User: episode.User(),
		NamespaceLabels: namespace.Labels, NamespaceAnnotations: namespace.Annotations,
		WorkloadLabels: l.cache.Get(episode.Namespace, episode.Workload).LabelMap(s.WorkloadLabels),
	}
	if policy := episode.Common().PolicyInfo; policy != nil {
		s.PolicyLabels, s.PolicyAnnotations = policy.Labels, policy.Annotations
	}
}

// route points an open entry's deliveries at the routes that take it now.
func (l *Ledger) route(e *Entry, now schedule.Instant) {
	// What is ending may have lost its workload or namespace, and with them the
	// labels that it was routed by. Its ending goes to whoever got the beginning.
	if e.Episode.Reason() != "" {
		l.keepRoutes(e)
		return
	}
	subject := l.briefSubject(e.Episode)
	matched := l.tree(subject.Namespace).Match(subject)
	for _, final := range matched {
		if final.Drop && !e.finalRoutes.ContainsFunc(func(old *routes.Route) bool { return old.Drop && old.ID == final.ID }) {
			l.metrics.Dropped.WithLabelValues(cmp.Or(final.Name, final.ID)).Inc()
		}
	}
	e.finalRoutes, e.routed = l.routeLists.Of(matched...), true
	for _, d := range e.deliveries {
		d.route = nil
	}
	for final := range e.finalRoutes.All() {
		if final.Drop {
			continue
		}
		d := l.deliveryFor(e, final, subject, now)
		if d.route == nil {
			d.route, d.labels, d.skipEnding = final, l.sharedLabels(d, final.Labels(subject)), !final.SendResolved
			d.shareLabels()
		}
	}
}

// shareLabels lets go of a restored delivery's own copy of its route's labels.
func (d *delivery) shareLabels() {
	if maps.Equal(d.labels, d.ackedLabels) {
		d.ackedLabels = d.labels
	}
}

// keepRoutes gives a restored entry's deliveries a route that holds nothing back.
func (l *Ledger) keepRoutes(e *Entry) {
	if e.routed {
		return
	}
	for _, d := range e.deliveries {
		if d.unfinished() {
			d.route = l.detachedRoute(SavedRoute{Receiver: d.dest.receiver.name})
		}
	}
}

// detachRoutes keeps what the page shows of an ended entry's routes, so that it
// does not keep the whole tree of an old config in memory.
func (l *Ledger) detachRoutes(e *Entry) {
	detached := e.FinalRoutes()
	for i, final := range detached {
		detached[i] = l.detachedRoute(savedRoute(final))
	}
	e.finalRoutes = l.routeLists.Of(detached...)
	e.routed, e.sightings = false, nil
	for _, d := range e.deliveries {
		d.route = nil
	}
}

const maxDetachedRoutes = 50_000

// detachedRoute returns a route that is in no tree. Entries share it.
func (l *Ledger) detachedRoute(saved SavedRoute) *routes.Route {
	route := l.detachedRoutes[saved]
	if route == nil {
		// Teams name their own routes, so there is no end to the names.
		if len(l.detachedRoutes) >= maxDetachedRoutes {
			clear(l.detachedRoutes)
		}
		route = &routes.Route{ID: saved.ID, Name: saved.Name, Receiver: saved.Receiver, Drop: saved.Receiver == ""}
		l.detachedRoutes[saved] = route
	}
	return route
}

// Path returns the entry's way through the routes. Once a violation ends, its
// labels and the config can change. If the tree would now send it elsewhere,
// the path has only the routes that really took it.
func (l *Ledger) Path(e *Entry) routes.Step {
	subject := l.Subject(e.Episode)
	tree := l.tree(subject.Namespace)
	same := func(a, b *routes.Route) bool { return savedRoute(a) == savedRoute(b) }
	if e.finalRoutes == nil || slices.EqualFunc(tree.Match(subject), e.FinalRoutes(), same) {
		return tree.Explain(subject)
	}
	path := routes.Step{Route: tree.Root(), Matched: true}
	for final := range e.finalRoutes.All() {
		step := routes.Step{Route: final, Matched: true, Final: true}
		if final.ID == path.Route.ID {
			return step
		}
		path.Children = append(path.Children, step)
	}
	return path
}
