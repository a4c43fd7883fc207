package routetool

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/teamroutes"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
)

// teams are ViolationRoutes by namespace. Those under "" leave their namespace
// to kubectl, and are taken to be in whichever is asked about.
type teams map[string][]*v1alpha1.ViolationRoute

func teamsOf(objects []*v1alpha1.ViolationRoute) teams {
	t := teams{}
	for _, object := range objects {
		t[object.Namespace] = append(t[object.Namespace], object)
	}
	return t
}

func (t teams) namespaces() []string { return slices.Sorted(maps.Keys(t)) }

// apply returns the config as it holds in one namespace at now.
func (t teams) apply(cfg *config.Config, namespace string, now time.Time) *teamroutes.Namespace {
	objects := t[namespace]
	if namespace != "" {
		objects = slices.Concat(objects, t[""])
	}
	return teamroutes.Apply(cfg, namespace, objects, now)
}

// ReadViolationRoutes returns those in some files of manifests.
func ReadViolationRoutes(paths []string) ([]*v1alpha1.ViolationRoute, error) {
	manifests, err := teamroutes.Load(paths)
	return objectsOf(manifests), err
}

func objectsOf(manifests []teamroutes.Manifest) []*v1alpha1.ViolationRoute {
	objects := make([]*v1alpha1.ViolationRoute, len(manifests))
	for i, m := range manifests {
		objects[i] = m.Object
	}
	return objects
}

// shownTeamRoute is a route of a ViolationRoute. What it inherits depends on
// the route of the config that admits it, so `explain` shows that.
type shownTeamRoute struct {
	Source   string   `json:"source"`
	Name     string   `json:"name,omitempty"`
	Matchers []string `json:"matchers"`
	destination
	Continue bool `json:"continue"`
}

func (r shownTeamRoute) row() []string {
	outcome := r.destination.String()
	if r.Continue {
		outcome += "; continue"
	}
	return []string{r.Source, r.Name, cmp.Or(joinMatchers(r.Matchers), "everything"), outcome}
}
