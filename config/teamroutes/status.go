package teamroutes

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/routes"
)

const (
	readyCondition = "Ready"
	// maxQuoted is the most faults that a condition's message spells out.
	maxQuoted = 5
	hasEnded  = "has ended, and can be removed"
)

// Statuses returns the status that each object should have, by its name, given
// the namespace's open violations. Ready's time of transition is always now.
func (n *Namespace) Statuses(open []routes.Subject, now time.Time) map[string]v1alpha1.Status {
	statuses := make(map[string]v1alpha1.Status, len(n.verdicts))
	stops := make([][]*routes.Route, len(open))
	for i := range open {
		stops[i] = n.Tree.Match(&open[i])
	}
	for _, v := range n.verdicts {
		status := v.status(now)
		if v.inForce != nil {
			for i := range open {
				countRoutes(&status, v.inForce.rules, stops[i])
				n.countSnoozes(&status, v.inForce.rules, &open[i], stops[i], now)
			}
		}
		statuses[v.object.Name] = status
	}
	return statuses
}

// status has all but the counts. Its rules are the routes, then the snoozes.
func (v verdict) status(now time.Time) v1alpha1.Status {
	status := v1alpha1.Status{ObservedGeneration: v.object.Generation, LastValidSpec: v.object.Status.LastValidSpec}
	ready := metav1.Condition{
		Type: readyCondition, Status: metav1.ConditionFalse, Reason: v.reason, Message: v.message(),
		ObservedGeneration: v.object.Generation, LastTransitionTime: metav1.NewTime(now),
	}
	if v.reason == reasonAccepted {
		ready.Status = metav1.ConditionTrue
		status.LastValidSpec = &v.object.Spec
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	if v.inForce == nil {
		return status
	}
	for i, route := range v.inForce.rules.Routes {
		status.Rules = append(status.Rules, v.inForce.ruleStatus(fmt.Sprintf("routes[%d]", i), route.Name))
	}
	for i, mute := range v.inForce.rules.Mutes {
		rule := v.inForce.ruleStatus(fmt.Sprintf("snoozes[%d]", i), mute.Comment)
		if !now.Before(mute.Expires) {
			rule.Warning = hasEnded
		}
		status.Rules = append(status.Rules, rule)
	}
	return status
}

func (c *compiled) ruleStatus(rule, name string) v1alpha1.RuleStatus {
	status := v1alpha1.RuleStatus{Rule: rule, Name: name}
	i := slices.IndexFunc(c.warnings, func(w remark) bool { return strings.HasPrefix(w.path, "spec."+rule) })
	if i >= 0 {
		status.Warning = c.warnings[i].message
	}
	return status
}

// message is that of the Ready condition.
func (v verdict) message() string {
	if v.reason == reasonAccepted {
		if warnings := v.written.warnings; len(warnings) > 0 {
			return "In force, but " + warnings[0].String()
		}
		return "In force"
	}
	var parts []string
	for i, fault := range v.written.faults {
		if i == maxQuoted {
			parts = append(parts, fmt.Sprintf("and %d more", len(v.written.faults)-i))
			break
		}
		parts = append(parts, fault.String())
	}
	message := strings.Join(parts, ". ")
	if v.inForce != nil {
		message += " (the last valid spec stays in force)"
	}
	return message
}

// countRoutes counts one violation, which stops at these routes.
func countRoutes(status *v1alpha1.Status, rules routes.TeamRules, stops []*routes.Route) {
	var taken []string
	for _, stop := range stops {
		if stop.Source == rules.Source {
			// The ID ends with the route's index in the spec.
			taken = append(taken, "routes"+stop.ID[strings.LastIndexByte(stop.ID, '['):])
		}
	}
	if len(taken) == 0 {
		return
	}
	status.Routed++
	for i := range rules.Routes {
		if slices.Contains(taken, status.Rules[i].Rule) {
			status.Rules[i].Matches++
		}
	}
}

// countSnoozes counts one violation, which stops at these routes.
func (n *Namespace) countSnoozes(status *v1alpha1.Status, rules routes.TeamRules, s *routes.Subject, stops []*routes.Route, now time.Time) {
	snoozed := false
	for i := range rules.Mutes {
		mute, rule := &rules.Mutes[i], &status.Rules[len(rules.Routes)+i]
		if !mute.Matches(s, now) {
			continue
		}
		snoozed = true
		rule.Matches++
		toldAnyway := slices.ContainsFunc(stops, func(stop *routes.Route) bool {
			return slices.Contains(mute.Receivers, stop.Receiver) && n.Tree.Protected(s, stop.Receiver)
		})
		if toldAnyway {
			rule.Protected++
		}
	}
	if snoozed {
		status.Snoozed++
	}
}
