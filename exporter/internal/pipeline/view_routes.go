package pipeline

import (
	"maps"
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/routes"
)

// routings has the Routings of each namespace, while one list is being made.
type routings map[string][]sharedRouting

type sharedRouting struct {
	stops []*routes.Route
	*status.Routing
}

// routing returns an entry's labels and routes. Route labels depend only on the
// route and the namespace, so most rows find theirs made already.
func (p *Pipeline) routing(e *deliver.Entry, shared routings) *status.Routing {
	namespace, stops := e.Episode.Namespace, e.FinalRoutes()
	var labels map[string]string
	if !e.Routed() {
		labels = e.DeliveredLabels()
	}
	for _, known := range shared[namespace] {
		if slices.Equal(known.stops, stops) && (e.Routed() || maps.Equal(known.RouteLabels, labels)) {
			return known.Routing
		}
	}
	subject := p.term.ledger.Subject(e.Episode)
	if e.Routed() {
		labels = routeLabels(stops, subject)
	}
	// The cache replaces a Namespace's labels and never changes them, so they need no copy.
	routing := &status.Routing{NamespaceLabels: subject.NamespaceLabels, RouteLabels: labels}
	for _, stop := range stops {
		routing.Routes = append(routing.Routes, stop.ID)
	}
	shared[namespace] = append(shared[namespace], sharedRouting{stops, routing})
	return routing
}

func routeLabels(stops []*routes.Route, subject *routes.Subject) map[string]string {
	if len(stops) == 1 {
		return stops[0].Labels(subject)
	}
	merged := map[string]string{}
	for _, stop := range slices.Backward(stops) {
		maps.Copy(merged, stop.Labels(subject))
	}
	return merged
}

// routeCounts counts open violations by the ID of a route that took them, and of each route above that.
type routeCounts struct{ open, below map[string]int }

func (c routeCounts) add(stops []*routes.Route) {
	for i, stop := range stops {
		c.open[stop.ID]++
		for id := parentID(stop.ID); id != ""; id = parentID(id) {
			// A violation that stops twice below a route is still one row of its list.
			counted := slices.ContainsFunc(stops[:i], func(earlier *routes.Route) bool { return status.IsBelow(earlier.ID, id) })
			if !counted {
				c.below[id]++
			}
		}
	}
}

// parentID is empty for the root.
func parentID(id string) string { return id[:max(strings.LastIndexByte(id, '.'), 0)] }

func (c routeCounts) tree(r *routes.Route) status.Route {
	shown := status.Route{
		ID: r.ID, Name: r.Name, Matchers: r.Matchers(), Receiver: r.Receiver, Drop: r.Drop, Continue: r.Continue,
		Open: c.open[r.ID], Below: c.below[r.ID],
	}
	for _, child := range r.Children {
		shown.Children = append(shown.Children, c.tree(child))
	}
	return shown
}
