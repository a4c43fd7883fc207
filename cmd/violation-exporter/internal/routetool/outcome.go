// Package routetool answers questions about a config with no cluster at hand:
// whether it is valid, where a violation would go, and what a change would do.
package routetool

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/routes"
)

// newSubject makes a violation from matcher names and values. What they leave
// out gets the value that a real violation would most likely have.
func newSubject(cluster string, values map[string]string) (*routes.Subject, error) {
	s := &routes.Subject{Cluster: cluster}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := s.Set(name, values[name]); err != nil {
			return nil, err
		}
	}
	if _, given := values["blocked"]; !given {
		s.Blocked = s.Stuck
	}
	s.Action = cmp.Or(s.Action, violation.Deny)
	if _, given := values["enforced"]; !given {
		s.Enforced = s.Action == violation.Deny
	}
	switch {
	case s.Severity != "":
	case s.Stuck:
		s.Severity = violation.Critical
	case s.Action == violation.DryRun:
		s.Severity = violation.Info
	default:
		s.Severity = violation.Warning
	}
	return s, nil
}

// destination is a receiver, and its channel or topic if it has several.
type destination struct {
	Receiver string `json:"receiver"`
	Target   string `json:"target,omitempty"`
}

func (d destination) String() string {
	if d.Target == "" {
		return d.Receiver
	}
	return d.Receiver + " (" + d.Target + ")"
}

// delivery is how a violation gets to one receiver.
type delivery struct {
	destination
	sink   string
	route  *routes.Route
	labels map[string]string
	// fallback is why the namespace's own choice of a target is not used.
	fallback string
	// mute and quiet hold the violation back for now.
	mute  *routes.Mute
	quiet bool
}

// held says why the receiver is not told for now, or is empty.
func (d delivery) held() string {
	switch {
	case d.mute != nil:
		return fmt.Sprintf("muted until %s: %s", d.mute.Expires.Format(time.RFC3339), d.mute.Comment)
	case d.quiet:
		return "the route's time intervals"
	default:
		return ""
	}
}

// router applies a config to violations, as the daemon does.
type router struct {
	tree      *routes.Tree
	receivers map[string]config.Receiver
	allow     map[string]*regexp.Regexp
}

func newRouter(cfg *config.Config) *router {
	r := &router{tree: cfg.Tree, receivers: map[string]config.Receiver{}, allow: map[string]*regexp.Regexp{}}
	for _, receiver := range cfg.Receivers {
		r.receivers[receiver.Name] = receiver
		if from := receiver.Settings.Traits().TargetFrom; from != nil {
			r.allow[receiver.Name] = regexp.MustCompile("^(?:" + from.Allow + ")$")
		}
	}
	return r
}

// deliveries has one for each receiver, by the first route that reaches it. Time
// intervals hold it only if they hold every such route.
func (r *router) deliveries(s *routes.Subject, now time.Time) []delivery {
	var found []delivery
	for _, route := range r.tree.Match(s) {
		if route.Drop {
			continue
		}
		if i := slices.IndexFunc(found, func(d delivery) bool { return d.Receiver == route.Receiver }); i >= 0 {
			found[i].quiet = found[i].quiet && route.Quiet(now)
			continue
		}
		d := delivery{
			destination: destination{Receiver: route.Receiver},
			sink:        r.receivers[route.Receiver].Sink,
			route:       route,
			labels:      route.Labels(s),
			mute:        r.tree.Muted(s, route.Receiver, now),
			quiet:       route.Quiet(now),
		}
		d.Target, d.fallback = r.target(route.Receiver, s)
		found = append(found, d)
	}
	return found
}

func (r *router) target(receiver string, s *routes.Subject) (target, fallback string) {
	traits := r.receivers[receiver].Settings.Traits()
	from := traits.TargetFrom
	if from == nil {
		return traits.Target, ""
	}
	switch value := s.NamespaceValue(from.Key); {
	case value == "":
		return from.Fallback, "the namespace does not set " + from.Key
	case !r.allow[receiver].MatchString(value):
		return from.Fallback, fmt.Sprintf("%q does not match allow", value)
	default:
		return value, ""
	}
}

// pairs returns "a=1, b=2".
func pairs(values map[string]string) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, fmt.Sprintf("%s=%q", name, values[name]))
	}
	return strings.Join(parts, ", ")
}
