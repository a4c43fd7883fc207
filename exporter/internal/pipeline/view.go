package pipeline

import (
	"encoding/hex"
	"iter"

	"github.com/violation-exporter/violation-exporter/exporter/internal/deliver"
	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
	"github.com/violation-exporter/violation-exporter/routes"
)

// current yields the latest episode of each open or recently ended violation.
func (p *Pipeline) current() iter.Seq[*deliver.Entry] {
	return func(yield func(*deliver.Entry) bool) {
		if !p.running() {
			return
		}
		for e := range p.term.ledger.Entries() {
			if e.Current() && !yield(e) {
				return
			}
		}
	}
}

// Brief returns the part of Overview that takes no walk through the violations.
func (p *Pipeline) Brief() status.Overview {
	now := p.lock()
	defer p.mu.Unlock()
	return status.Overview{Cluster: p.config.Cluster, Now: now.Time()}
}

// Overview returns the part of the overview that the pipeline knows.
func (p *Pipeline) Overview() status.Overview {
	now := p.lock()
	defer p.mu.Unlock()
	o := status.Overview{Cluster: p.config.Cluster, Now: now.Time(), Receivers: []status.Receiver{}, Sources: []status.Source{}, History: []status.Point{}}
	o.Notices = p.leftOut.notices()
	if p.running() {
		o.Receivers, o.History = p.term.ledger.Receivers(now), p.term.history.until(now)
		o.TeamFaults = p.teamFaults()
	}
	return o
}

// Violations returns the open and recently ended violations, in no order.
func (p *Pipeline) Violations() []status.Row {
	p.mu.Lock()
	defer p.mu.Unlock()
	var rows []status.Row
	if p.running() {
		rows = make([]status.Row, 0, p.term.ledger.Len())
	}
	shared := routings{}
	for e := range p.current() {
		rows = append(rows, row(e.Episode, p.routing(e, shared)))
	}
	return rows
}

// Retention says which ended violations are still known.
func (p *Pipeline) Retention() status.Retention {
	now := p.lock()
	defer p.mu.Unlock()
	tracker := p.term.tracker
	r := status.Retention{Window: p.config.Lifecycle.RememberEndedFor, Cut: tracker.ForgottenUntil(now)}
	if p.running() && !p.term.resumed && now.Sub(tracker.StartedAt()) < r.Window {
		r.Since = tracker.StartedAt().Time()
	}
	return r
}

func row(c *model.Episode, routing *status.Routing) status.Row {
	r := status.Row{
		Fingerprint: c.Fingerprint(), Identity: c.Identity(), Facts: c.Facts(), Status: violation.Firing,
		Message: c.Message(), Count: int(c.Count), FirstSeen: c.FirstSeen.Time(), LastSeen: c.LastSeen.Time(), Routing: routing,
	}
	if c.Basis != nil {
		r.Basis, r.BasisText = c.Basis.Name, c.Basis.Text
	}
	if c.Ended != 0 {
		r.Status, r.Reason, r.ResolvedAt = violation.Resolved, c.Reason(), c.Ended.Time()
	}
	return r
}

// Violation says why one violation went where it did.
func (p *Pipeline) Violation(fingerprint string) (status.Detail, bool) {
	key, err := hex.DecodeString(fingerprint)
	if err != nil || len(key) != 16 {
		return status.Detail{}, false
	}
	now := p.lock()
	defer p.mu.Unlock()
	for e := range p.current() {
		if e.Episode.Key == [16]byte(key) {
			return p.detail(e, now), true
		}
	}
	return status.Detail{}, false
}

// Listed is Violation for one that a list has shown. It needs no search.
func (p *Pipeline) Listed(listed *status.Row) (status.Detail, bool) {
	now := p.lock()
	defer p.mu.Unlock()
	if !p.running() {
		return status.Detail{}, false
	}
	for _, episode := range p.term.tracker.Named(listed.Identity) {
		e := p.term.ledger.EntryOf(episode)
		if e != nil && e.Current() && episode.Fingerprint() == listed.Fingerprint {
			return p.detail(e, now), true
		}
	}
	return status.Detail{}, false
}

func (p *Pipeline) detail(e *deliver.Entry, now schedule.Instant) status.Detail {
	c := e.Episode
	var n violation.Notification
	c.Describe(&n)
	d := status.Detail{
		Row: row(c, p.routing(e, routings{})), Cluster: n.Cluster, Episode: n.Episode, Messages: n.Messages, Objects: n.Objects,
		ObjectCount: n.ObjectCount, Users: n.Users, Runbook: n.Runbook, Evidence: evidence(c),
		PolicyTitle: n.PolicyTitle, PolicyDescription: n.PolicyDescription, Release: n.Release, Exception: c.Common().Exception,
		Path: step(p.term.ledger.Path(e)), Deliveries: p.term.ledger.Deliveries(e, now),
	}
	if c.Open() {
		d.Ending = c.Reason()
	}
	return d
}

func step(s routes.Step) status.Step {
	shown := status.Step{
		Route: s.Route.ID, Name: s.Route.Name, Matchers: s.Route.Matchers(), Matched: s.Matched,
		RefusedBy: s.RefusedBy, Value: s.Value, Final: s.Final, Receiver: s.Route.Receiver, Drop: s.Route.Drop,
		TeamRoute: teamRoute(s.Route), Protected: s.Protected,
	}
	for _, child := range s.Children {
		shown.Children = append(shown.Children, step(child))
	}
	return shown
}

// Routes returns the tree, with the number of open violations that stop at each route.
func (p *Pipeline) Routes() status.Route {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := routeCounts{open: map[string]int{}, below: map[string]int{}}
	used := teamRoutesInUse{}
	for e := range p.current() {
		if e.Episode.Open() {
			counts.add(e.FinalRoutes())
			used.add(e.FinalRoutes())
		}
	}
	root := counts.tree(p.config.Tree.Root())
	used.graft(&root, p.config.Tree.Root(), counts)
	return root
}

// Subjects returns what matchers see of each open violation, in no order.
func (p *Pipeline) Subjects() []routes.Subject {
	p.mu.Lock()
	defer p.mu.Unlock()
	var subjects []routes.Subject
	for e := range p.current() {
		if e.Episode.Open() {
			subjects = append(subjects, *p.term.ledger.Subject(e.Episode))
		}
	}
	return subjects
}
