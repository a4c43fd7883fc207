package pipeline

import (
	"maps"
	"slices"
	"strings"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/routes"
)

const maxShownFaults = 100

func teamRoute(r *routes.Route) status.TeamRoute {
	return status.TeamRoute{Source: r.Source, Target: r.Target}
}

// teamFaults names the ViolationRoutes that are not ready, by namespace.
func (p *Pipeline) teamFaults() []string {
	var faults []string
	for _, namespace := range p.term.teams.Applied() {
		faults = append(faults, namespace.Faults()...)
	}
	slices.Sort(faults)
	return faults[:min(len(faults), maxShownFaults)]
}

// teamRoutesInUse has the teams' routes that take an open violation, by the ID
// of their parent and then their own. Showing every team's routes under every
// parent would multiply the tree.
type teamRoutesInUse map[string]map[string]*routes.Route

func (used teamRoutesInUse) add(stops []*routes.Route) {
	for _, stop := range stops {
		if stop.Source == "" {
			continue
		}
		parent := stop.ID[:strings.LastIndex(stop.ID, "."+stop.Source)]
		if used[parent] == nil {
			used[parent] = map[string]*routes.Route{}
		}
		used[parent][stop.ID] = stop
	}
}

// graft adds them to the view of a route, and to those of the routes below it.
func (used teamRoutesInUse) graft(shown *status.Route, r *routes.Route, counts routeCounts) {
	shown.TeamRoutes = r.TeamRoutes
	for i, child := range r.Children {
		used.graft(&shown.Children[i], child, counts)
	}
	for _, id := range slices.Sorted(maps.Keys(used[r.ID])) {
		own := counts.tree(used[r.ID][id])
		own.TeamRoute = teamRoute(used[r.ID][id])
		shown.Children = append(shown.Children, own)
	}
}
