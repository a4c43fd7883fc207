// Package catalog lists the engines, and the sources that carry their refusals.
// The core names none of them: a new one is a package and a line here.
package catalog

import (
	"slices"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine/admissionpolicy"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine/gatekeeper"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine/kyverno"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine/podsecurity"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine/producer"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine/scc"
	"github.com/violation-exporter/violation-exporter/exporter/internal/engine/webhook"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/argocd"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/controller"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/flux"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/operator"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/release"
	"github.com/violation-exporter/violation-exporter/exporter/internal/source/report"
)

// Catalog is the engines and sources, with one config's settings.
type Catalog struct {
	Engines     engine.Set
	Controllers controller.Source
	releases    []release.Source
	// readers are asked in order which of them takes an Event.
	readers []engine.EventReader
}

// New returns the Catalog for some settings.
func New(settings config.Sources) *Catalog {
	c := &Catalog{Engines: engine.Set{
		gatekeeper.Engine{Namespaces: settings.Gatekeeper.Namespaces, ReadAuditLog: settings.Gatekeeper.AuditLog},
		kyverno.Engine{Namespaces: settings.Kyverno.Namespaces},
		podsecurity.Engine{},
		admissionpolicy.Engine{},
		scc.Engine{},
		webhook.Engine{Ignore: settings.Webhooks.Ignore},
		producer.Engine{Producers: settings.Reports.Producers},
	}}
	c.Controllers = controller.Source{Engines: c.Engines}
	c.releases = []release.Source{
		flux.Source{Engines: c.Engines, Namespaces: settings.Flux.Namespaces},
		argocd.Source{Engines: c.Engines, Namespaces: settings.ArgoCD.Namespaces, Clusters: settings.ArgoCD.Clusters},
	}

	for _, e := range c.Engines {
		c.readers = append(c.readers, e)
	}
	for _, source := range c.releases {
		c.readers = append(c.readers, source)
	}
	c.readers = append(c.readers, c.Controllers, operator.Source{Engines: c.Engines})
	return c
}

// unconfigured answers what no setting changes.
var unconfigured = New(config.Sources{})

var violationRoutes = decode.Watch{
	Group: v1alpha1.Group, Kinds: v1alpha1.Kind, Resources: []string{v1alpha1.Resource},
	Role: decode.TeamRoutes, New: decode.New[v1alpha1.ViolationRoute],
}

// Watches returns all the kinds that are read if an add-on has installed them.
func Watches() []decode.Watch {
	watches := append(report.Watches(), violationRoutes)
	for _, e := range unconfigured.Engines {
		watches = append(watches, e.Watches()...)
	}
	for _, source := range unconfigured.releases {
		watches = append(watches, source.Watches()...)
	}
	return watches
}

// ReleaseSource returns the source of a kind that has the role Releases.
func (c *Catalog) ReleaseSource(kind decode.Kind) release.Source {
	declares := func(w decode.Watch) bool { return w.Matches(kind.Group, kind.Name) }
	return c.releases[slices.IndexFunc(c.releases, func(s release.Source) bool { return slices.ContainsFunc(s.Watches(), declares) })]
}

// HasGroup reports whether any of the Watches is in an API group.
func HasGroup(group string) bool {
	return slices.ContainsFunc(Watches(), func(w decode.Watch) bool { return w.Group == group })
}

// Kind returns a kind that one of the Watches declares.
func Kind(group, name, plural string) (decode.Kind, bool) {
	for _, w := range Watches() {
		if w.Matches(group, name) {
			return decode.NewKind(w.Role, group, name, plural, w.New), true
		}
	}
	return decode.Kind{}, false
}
