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
	"github.com/violation-exporter/violation-exporter/config/teamroutes"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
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
	// overruled is a snooze that would hold it, were it not protected.
	overruled *routes.Mute
}

// held says why the receiver is not told for now, or is empty.
func (d delivery) held() string {
	switch {
	case d.mute != nil && d.mute.Source != "":
		return fmt.Sprintf("snoozed by %s until %s: %s", d.mute.Source, d.mute.Expires.Format(time.RFC3339), d.mute.Comment)
	case d.mute != nil:
		return fmt.Sprintf("muted until %s: %s", d.mute.Expires.Format(time.RFC3339), d.mute.Comment)
	case d.quiet:
		return "the route's time intervals"
	default:
		return ""
	}
}

// router applies a config and ViolationRoutes to violations, as the daemon does.
type router struct {
	config *config.Config
	teams  teams
	// applied has the namespaces that have been asked about.
	applied   map[moment]*teamroutes.Namespace
	receivers map[string]config.Receiver
	allow     map[string]*regexp.Regexp
}

type moment struct {
	namespace string
	at        time.Time
}

func newRouter(cfg *config.Config, objects []*v1alpha1.ViolationRoute) *router {
	r := &router{
		config: cfg, teams: teamsOf(objects), applied: map[moment]*teamroutes.Namespace{},
		receivers: map[string]config.Receiver{}, allow: map[string]*regexp.Regexp{},
	}
	for _, receiver := range cfg.Receivers {
		r.receivers[receiver.Name] = receiver
		if from := receiver.Settings.Traits().TargetFrom; from != nil {
			r.allow[receiver.Name] = regexp.MustCompile("^(?:" + from.Allow + ")$")
		}
	}
	return r
}

func (r *router) in(namespace string, now time.Time) *teamroutes.Namespace {
	key := moment{namespace, now}
	if r.applied[key] == nil {
		r.applied[key] = r.teams.apply(r.config, namespace, now)
	}
	return r.applied[key]
}

// deliveries has one for each destination, by the first route that reaches it.
// Time intervals hold it only if they hold every such route.
func (r *router) deliveries(s *routes.Subject, now time.Time) []delivery {
	tree := r.in(s.Namespace, now).Tree
	var found []delivery
	for _, route := range tree.Match(s) {
		if route.Drop {
			continue
		}
		target, fallback := r.target(route, s)
		reached := destination{Receiver: route.Receiver, Target: target}
		if i := slices.IndexFunc(found, func(d delivery) bool { return d.destination == reached }); i >= 0 {
			found[i].quiet = found[i].quiet && route.Quiet(now)
			continue
		}
		found = append(found, delivery{
			destination: reached,
			sink:        r.receivers[route.Receiver].Sink,
			route:       route,
			labels:      route.Labels(s),
			fallback:    fallback,
			mute:        tree.Muted(s, route.Receiver, now),
			quiet:       route.Quiet(now),
			overruled:   overruledSnooze(tree, s, route.Receiver, now),
		})
	}
	return found
}

func overruledSnooze(tree *routes.Tree, s *routes.Subject, receiver string, now time.Time) *routes.Mute {
	if !tree.Protected(s, receiver) {
		return nil
	}
	for _, mute := range tree.Mutes() {
		if mute.Source != "" && slices.Contains(mute.Receivers, receiver) && mute.Matches(s, now) {
			return &mute
		}
	}
	return nil
}

func (r *router) target(route *routes.Route, s *routes.Subject) (target, fallback string) {
	if route.Target != "" {
		return route.Target, ""
	}
	receiver := route.Receiver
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
