// Package teamroutes checks ViolationRoutes against what a config offers to
// teams, and adds them to its tree. The outcome depends only on the config, the
// objects and the time, so the daemon, its successor and the offline commands agree.
package teamroutes

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/config/v1alpha1"
	"github.com/violation-exporter/violation-exporter/routes"
)

// MaxPerNamespace is how many of a namespace's objects are used, the oldest first.
const MaxPerNamespace = 10

// The reasons of the Ready condition.
const (
	reasonAccepted   = "Accepted"
	reasonInvalid    = "Invalid"
	reasonNotEnabled = "NotEnabled"
	reasonTooMany    = "TooMany"
)

const notEnabled = "the exporter's config has no self_service section, so it uses no ViolationRoute"

// Namespace is a config with one namespace's ViolationRoutes applied. It never
// changes, and is safe for concurrent use.
type Namespace struct {
	// Tree routes the namespace's violations.
	Tree *routes.Tree
	// Rules are those in force.
	Rules []routes.TeamRules
	// Recheck, if set, is when a snooze that ends too far ahead will no longer
	// do so. Apply gives another result from then on.
	Recheck time.Time

	verdicts []verdict
	// destinations are those that Rules name.
	destinations []destination
}

// verdict is what became of one object.
type verdict struct {
	object *v1alpha1.ViolationRoute
	reason string
	// written is the spec as it stands. inForce is the same if that has no
	// fault, else the last valid spec, or nil.
	written, inForce *compiled
}

// Compare orders the objects of one namespace, the oldest first.
func Compare(a, b *v1alpha1.ViolationRoute) int {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
}

// Apply judges the objects of a namespace, which must not change afterwards. If
// now is zero, a snooze may end at any time.
func Apply(cfg *config.Config, namespace string, objects []*v1alpha1.ViolationRoute, now time.Time) *Namespace {
	n := &Namespace{Tree: cfg.Tree}
	for i, object := range slices.SortedFunc(slices.Values(objects), Compare) {
		v := verdict{object: object}
		switch {
		case cfg.SelfService == nil:
			v.refuse(reasonNotEnabled, notEnabled)
		case i >= MaxPerNamespace:
			v.refuse(reasonTooMany, fmt.Sprintf("only the oldest %d ViolationRoutes of a namespace are used; merge this one into another", MaxPerNamespace))
		default:
			n.judge(&v, compiler{offered: cfg.SelfService, namespace: namespace, name: object.Name, now: now, destinations: n.destinations})
		}
		n.verdicts = append(n.verdicts, v)
	}
	if len(n.Rules) > 0 {
		n.Tree = cfg.Tree.ForNamespace(namespace, n.Rules, cfg.SelfService.Protected)
	}
	return n
}

// source is what routes and mutes call their object.
func source(namespace, name string) string { return path.Join(namespace, name) }

func (v *verdict) refuse(reason, message string) {
	v.reason = reason
	v.written = &compiled{faults: []remark{{message: message}}}
}

func (n *Namespace) judge(v *verdict, c compiler) {
	v.reason = reasonAccepted
	v.written = c.compile(&v.object.Spec)
	n.recheckAt(v.written.recheck)
	candidate := v.written
	if len(v.written.faults) > 0 {
		v.reason = reasonInvalid
		if last := v.object.Status.LastValidSpec; last != nil {
			// It is checked like any spec, since the offers may have changed.
			candidate = c.compile(last)
			n.recheckAt(candidate.recheck)
		}
	}
	if len(candidate.faults) == 0 {
		v.inForce = candidate
		n.Rules = append(n.Rules, candidate.rules)
		n.destinations = candidate.destinations
	}
}

func (n *Namespace) recheckAt(at time.Time) {
	if !at.IsZero() && (n.Recheck.IsZero() || at.Before(n.Recheck)) {
		n.Recheck = at
	}
}

// Faults returns a sentence for each object that is not ready, which names it and says why.
func (n *Namespace) Faults() []string {
	var faults []string
	for _, v := range n.verdicts {
		if v.reason != reasonAccepted {
			faults = append(faults, fmt.Sprintf("%s %s is not ready: %s", v1alpha1.Kind, source(v.object.Namespace, v.object.Name), v.message()))
		}
	}
	return faults
}
