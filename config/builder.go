package config

import (
	"github.com/violation-exporter/violation-exporter/config/internal/strict"
	"github.com/violation-exporter/violation-exporter/routes"
)

// builder turns a file into receivers, routes and mutes, and records each fault
// at its place.
type builder struct {
	receivers     []Receiver
	receiverNames names
	intervals     map[string]routes.TimeInterval
	intervalNames names
	// places has each route's place, by ID.
	places map[string]*strict.Place
	// parsed lets equal matchers share one compiled expression.
	parsed map[string][]routes.Matcher
	// teamRoutes is the place of the first team_routes that is true, or nil.
	teamRoutes *strict.Place
}

func newBuilder(f *file, root *strict.Place) *builder {
	b := &builder{
		receiverNames: newNames("receiver", root, "receivers"),
		intervals:     map[string]routes.TimeInterval{},
		intervalNames: newNames("time interval", root, "time_intervals"),
		places:        map[string]*strict.Place{},
		parsed:        map[string][]routes.Matcher{},
	}
	b.addReceivers(f.Receivers, root)
	b.addIntervals(f.TimeIntervals, root)
	return b
}

// warn records what is valid, but unlikely to be meant.
func (b *builder) warn(tree *routes.Tree) {
	for _, warning := range tree.Warnings() {
		b.places[warning.Route.ID].Warnf("%s", warning.Message)
	}
	b.receiverNames.warnOfUnused()
	b.intervalNames.warnOfUnused()
}

// names are those that one list declares and other parts of the file refer to.
type names struct {
	what   string
	list   []string
	places map[string]*strict.Place
	used   map[string]bool
	// incomplete says that some could not be read, so any name may be right.
	incomplete bool
}

func newNames(what string, root *strict.Place, key string) names {
	return names{what: what, places: map[string]*strict.Place{}, used: map[string]bool{}, incomplete: root.At(key).Failed()}
}

func (n *names) declare(name string, at *strict.Place) {
	switch first := n.places[name]; {
	case at.Failed():
		n.incomplete = true
	case first != nil:
		at.Errorf("duplicate %s %q, first given on line %d", n.what, name, first.Line())
	default:
		checkName("a "+n.what+"'s name", name, at)
		n.places[name] = at
		n.list = append(n.list, name)
	}
}

func (n *names) check(name string, at *strict.Place) {
	if n.places[name] == nil && !n.incomplete {
		at.Errorf("%v", &routes.UnknownError{What: n.what, Got: name, Known: n.list})
	}
}

func (n *names) use(name string, at *strict.Place) {
	n.check(name, at)
	n.used[name] = true
}

func (n *names) warnOfUnused() {
	for _, name := range n.list {
		if !n.used[name] {
			n.places[name].Warnf("no route uses the %s %q", n.what, name)
		}
	}
}
