// Package attribute finds the workload that a sighting is about. Watches race,
// so it holds a sighting back for a while if its owner may be yet to arrive.
package attribute

import (
	"slices"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// Attributor places sightings. It is not safe for concurrent use.
type Attributor struct {
	// Wait is how long a sighting waits for an owner before it stands alone.
	Wait time.Duration
	// Overflowed is told of each sighting that a limit keeps from waiting.
	Overflowed func(namespace string)

	cache   *cluster.Cache
	metrics *metrics.Metrics
	placed  func(*model.Sighting, model.Placement, schedule.Instant)
	failing failing
	waitingList
}

// New returns an Attributor that hands each sighting to placed, which must not
// keep it. Sightings of what is already gone are left out.
func New(cache *cluster.Cache, m *metrics.Metrics, placed func(*model.Sighting, model.Placement, schedule.Instant)) *Attributor {
	return &Attributor{Overflowed: func(string) {}, cache: cache, metrics: m, placed: placed, failing: failing{}, waitingList: newWaitingList()}
}

// decision is what to do with a sighting, unless one of the awaited names arrives first.
type decision struct {
	model.Placement
	// history says that it is about something that is gone, and opens nothing.
	history bool
	awaits  []string
}

// Add places s now or later.
func (a *Attributor) Add(s *model.Sighting, now schedule.Instant) {
	if isScale(s) {
		a.toScaled(s)
	}
	d := a.decideOnDemand(s, now)
	if a.waitFor(s, d) > 0 && a.Wait > 0 && a.hasRoom(s.Object.Namespace) {
		a.enqueue(s, d, now)
	} else {
		a.carryOut(s, d, now)
	}
	if s.Source == model.FailedCreate {
		a.failing.note(s.Object, now)
		a.Arrived(s.Object, now)
	}
}

// waitFor returns how long a sighting may wait, from its arrival. Beside an owner, it
// may wait for another source that is about to say more of the same refusal.
func (a *Attributor) waitFor(s *model.Sighting, d decision) time.Duration {
	switch {
	case len(d.awaits) > 0 && d.history:
		return max(a.Wait, historyWait)
	case len(d.awaits) > 0, s.RuleOmitted, s.Indirect && s.Source == model.Quoted:
		return a.Wait
	case s.Live && s.Source == model.EngineEvent && s.Class == model.Refusal && d.Controller.Kind.IsZero() && a.cache.HasReleases():
		// The first notification should name the release. One that names no object waits for this, so this waits less.
		return a.Wait / 2
	default:
		return 0
	}
}

func (a *Attributor) carryOut(s *model.Sighting, d decision, now schedule.Instant) {
	if d.history {
		a.metrics.Ignored.WithLabelValues("history").Inc()
		return
	}
	a.placed(s, d.Placement, now)
}

func (a *Attributor) decide(s *model.Sighting) decision {
	if s.Source == model.FailedCreate {
		return a.ofController(s.Object, s.UID)
	}
	if o := a.cache.Get(s.Object.Namespace, s.Object.Ref); o.Is(s.UID) && !onlySharesName(o, s) {
		if s.Class == model.Finding && a.cache.Historic(o) {
			return decision{history: true}
		}
		return a.ofObject(o)
	}
	alone := decision{Placement: model.Placement{Workload: s.Object.Ref, GroupGuessed: s.GroupGuessed}}
	if s.Class != model.Finding && !s.Indirect {
		return a.ofUncreated(s, alone)
	}
	if a.cache.Listed(s.Object.Kind) {
		return decision{history: true, awaits: []string{s.Object.Name}}
	}
	return alone
}

func (a *Attributor) ofObject(o *cluster.Object) decision {
	top := a.cache.Top(o)
	d := decision{Placement: model.Placement{Workload: top.Ref}}
	if !top.Missing.Kind.IsZero() {
		// What is being deleted with its owner does not outlive it as a workload.
		d.awaits, d.history = []string{top.Missing.Name}, o.Deleting
	}
	return d
}

// ofController places what a controller tried to create.
func (a *Attributor) ofController(controller model.Key, uid model.Hash) decision {
	d := decision{Placement: model.Placement{Workload: controller.Ref}}
	if o := a.cache.Get(controller.Namespace, controller.Ref); o.Is(uid) {
		d = a.ofObject(o)
	} else if a.cache.Listed(controller.Kind) {
		return decision{history: true, awaits: []string{controller.Name}}
	}
	d.Controller = controller.Ref
	return d
}

// onlySharesName reports whether a refusal that gives no UID is of an attempt to
// create another object of o's name. A StatefulSet uses each name again and again.
func onlySharesName(o *cluster.Object, s *model.Sighting) bool {
	byOwner := s.User != "" && slices.Contains(creators(o.Kind, s.User), o.Owner().Kind)
	nameReused := o.Owner().Kind == model.StatefulSet || o.Created.Second() > s.At.Second()
	return s.Class == model.Refusal && s.UID == 0 && byOwner && nameReused
}
