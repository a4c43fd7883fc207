// Package attribute finds the workload that a sighting is about. Watches race,
// so it holds a sighting back for a while if its owner may be yet to arrive.
package attribute

import (
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/cluster"
	"github.com/violation-exporter/violation-exporter/exporter/internal/decode"
	"github.com/violation-exporter/violation-exporter/exporter/internal/metrics"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

// Placement is where a sighting belongs.
type Placement struct {
	Workload violation.Ref
	// Foreign says that the workload's kind only shares its name with a cached one.
	Foreign bool
	// Controller is set if what was seen is that controller's request to create
	// an object. Its refusal leaves the workload stuck.
	Controller violation.Ref
}

// Attributor places sightings. It is not safe for concurrent use.
type Attributor struct {
	// Wait is how long a sighting waits for an owner before it stands alone.
	Wait time.Duration

	cache   *cluster.Cache
	metrics *metrics.Metrics
	placed  func(*decode.Sighting, Placement, schedule.Instant)
	failing failing
	lot
}

// New returns an Attributor that hands each sighting that is not history to
// placed, which must not keep it.
func New(cache *cluster.Cache, m *metrics.Metrics, placed func(*decode.Sighting, Placement, schedule.Instant)) *Attributor {
	return &Attributor{cache: cache, metrics: m, placed: placed, failing: failing{}, lot: newLot()}
}

// ruling is what to do with a sighting, unless one of the awaited names arrives first.
type ruling struct {
	Placement
	history bool
	awaits  []string
}

// Add places s now or later.
func (a *Attributor) Add(s *decode.Sighting, now schedule.Instant) {
	r := a.rule(s)
	if len(r.awaits) == 0 || a.Wait == 0 || !a.park(s, r, now) {
		a.carryOut(s, r, now)
	}
	if s.Source == decode.FailedCreate {
		a.failing.note(s, now)
		a.Arrived(s.Object, now)
	}
}

func (a *Attributor) carryOut(s *decode.Sighting, r ruling, now schedule.Instant) {
	if r.history {
		a.metrics.Ignored.WithLabelValues("history").Inc()
		return
	}
	a.completePolicy(s)
	a.placed(s, r.Placement, now)
}

func (a *Attributor) rule(s *decode.Sighting) ruling {
	if s.Source == decode.FailedCreate {
		return a.ofController(s.Object, s.UID, s.Foreign)
	}
	alone := ruling{Placement: Placement{Workload: s.Object.Ref, Foreign: s.Foreign}}
	if s.Foreign {
		return alone
	}
	if o := a.cache.Get(s.Object.Namespace, s.Object.Ref); o.Is(s.UID) {
		if s.Class == decode.Finding && a.cache.Historic(o) {
			return ruling{history: true}
		}
		return a.ofObject(o)
	}
	if s.Class != decode.Finding {
		return a.ofPhantom(s, alone)
	}
	if a.cache.Listed(s.Object.Kind) {
		return ruling{history: true, awaits: []string{s.Object.Name}}
	}
	return alone
}

func (a *Attributor) ofObject(o *cluster.Object) ruling {
	top := a.cache.Top(o)
	r := ruling{Placement: Placement{Workload: top.Ref, Foreign: top.Foreign}}
	if top.Missing.Kind != "" {
		// What is being deleted with its owner does not outlive it as a workload.
		r.awaits, r.history = []string{top.Missing.Name}, o.Deleting
	}
	return r
}

// ofController places what a controller tried to create.
func (a *Attributor) ofController(controller cluster.Key, uid cluster.Hash, foreign bool) ruling {
	var r ruling
	if o := a.cache.Get(controller.Namespace, controller.Ref); !foreign && o.Is(uid) {
		r = a.ofObject(o)
	} else if !foreign && a.cache.Listed(controller.Kind) {
		return ruling{history: true, awaits: []string{controller.Name}}
	} else {
		r.Workload, r.Foreign = controller.Ref, foreign
	}
	r.Controller = controller.Ref
	return r
}
