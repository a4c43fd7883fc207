package web

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/violation-exporter/violation-exporter/exporter/internal/status"
	"github.com/violation-exporter/violation-exporter/exporter/violation"
)

var noon = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)

var unlabelled = &status.Routing{}

// madeUp is a Source that holds whatever a test puts in it.
type madeUp struct {
	// walks counts the calls, other than loads, that make a real source visit every violation.
	walks    int
	mu       sync.Mutex
	overview status.Overview
	rows     []status.Row
	// detail is what each row's Detail has beside the row.
	detail    status.Detail
	routes    status.Route
	retention status.Retention
	loads     int
}

func (m *madeUp) change(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

func (m *madeUp) Overview() status.Overview {
	m.change(func() { m.walks++ })
	return m.Brief()
}

func (m *madeUp) Brief() (o status.Overview) {
	m.change(func() { o = m.overview })
	return o
}

func (m *madeUp) Violations() (rows []status.Row) {
	m.change(func() { rows, m.loads = slices.Clone(m.rows), m.loads+1 })
	return rows
}

func (m *madeUp) Retention() (r status.Retention) {
	m.change(func() { r = m.retention })
	return r
}

func (m *madeUp) Violation(fingerprint string) (status.Detail, bool) {
	m.change(func() { m.walks++ })
	return m.Listed(&status.Row{Fingerprint: fingerprint})
}

func (m *madeUp) Listed(listed *status.Row) (status.Detail, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.rows {
		if r.Fingerprint == listed.Fingerprint {
			d := m.detail
			d.Row = r
			return d, true
		}
	}
	return status.Detail{}, false
}

func (m *madeUp) Routes() (root status.Route) {
	m.change(func() { root, m.walks = m.routes, m.walks+1 })
	return root
}

// sourceOf returns a leading replica that has the rows and nothing else.
func sourceOf(rows ...status.Row) *madeUp {
	return &madeUp{
		overview:  status.Overview{Version: "v1.2.3", Cluster: "prod-eu", Mode: "leading", Now: noon},
		rows:      rows,
		retention: status.Retention{Window: 24 * time.Hour},
		routes:    status.Route{ID: "route", Receiver: "platform"},
	}
}

// row returns an open warning of Gatekeeper's, changed by edit if that is not nil.
func row(namespace, kind, name, policy string, edit func(*status.Row)) status.Row {
	r := status.Row{
		Identity: violation.Identity{
			Namespace: namespace, Workload: violation.Ref{Kind: kind, Name: name},
			Engine: violation.Gatekeeper, Policy: policy, PolicyKind: "Constraint",
		},
		Facts:  violation.Facts{Action: violation.Warn, Severity: violation.Warning},
		Status: violation.Firing, Message: "container <web> has no memory limit",
		Count: 1, FirstSeen: noon.Add(-3 * time.Hour), LastSeen: noon.Add(-time.Hour), Routing: unlabelled,
	}
	if edit != nil {
		edit(&r)
	}
	r.Fingerprint = r.Identity.Fingerprint("prod-eu")
	return r
}

func checkout() status.Row {
	return row("payments", "Deployment", "checkout", "trusted-registry", func(r *status.Row) {
		r.Facts = violation.Facts{Action: violation.Deny, Blocked: true, Stuck: true, Severity: violation.Critical}
		r.Message, r.Count, r.LastSeen = "container <web> pulls from an Untrusted registry", 14, noon.Add(-2*time.Minute)
	})
}

// smallCluster has one of everything. Its workloads' names all differ.
func smallCluster() *madeUp {
	m := sourceOf(
		row("search", "Pod", "debug", "trusted-registry", func(r *status.Row) {
			r.Action, r.Blocked, r.Count, r.FirstSeen = violation.Deny, true, 3, noon.Add(-2*time.Hour)
			r.Message = "Überwachung: イメージ is refused"
		}),
		checkout(),
		row("search", "StatefulSet", "index", "pod-hygiene", func(r *status.Row) {
			r.Engine, r.PolicyKind, r.Rule, r.Action = violation.Kyverno, "ClusterPolicy", "limits", violation.Audit
			r.LastSeen, r.Enforced = noon, true
		}),
		row("payments", "Deployment", "api", "memory-limit", func(r *status.Row) {
			r.Status, r.Reason, r.ResolvedAt, r.Severity = violation.Resolved, violation.Fixed, noon.Add(-10*time.Minute), violation.Critical
			r.Blocked = true
		}),
		row("", "ClusterRole", "acme:reader", "owner", func(r *status.Row) {
			r.Action, r.Severity, r.Message = violation.DryRun, violation.Info, "the owner label is missing"
		}),
		row("payments", "CronJob", "report", "memory-limit", nil),
	)
	routings := map[string]*status.Routing{
		"": {Routes: []string{"route"}},
		"payments": {
			NamespaceLabels: map[string]string{nameLabel: "payments", "env": "prod", "Team": "payments"},
			RouteLabels:     map[string]string{"pager": "money"}, Routes: []string{"route.routes[1]"},
		},
		"search": {NamespaceLabels: map[string]string{nameLabel: "search", "env": "staging", "Team": "discovery"}, Routes: []string{"route"}},
	}
	for i := range m.rows {
		m.rows[i].Routing = routings[m.rows[i].Namespace]
	}
	m.overview.Receivers = []status.Receiver{
		{Name: "payments", Sink: "slack", Healthy: true, Delivered: 1200, LastSuccess: noon.Add(-time.Minute)},
		{Name: "archive", Sink: "kafka", Error: "connection refused", Backlog: 3, OldestSince: noon.Add(-5 * time.Minute)},
	}
	m.overview.Sources = []status.Source{
		{Resource: "events", State: "watching", LastContact: noon},
		{Resource: "policyreports.wgpolicyk8s.io", State: "forbidden", Error: "cannot list policyreports"},
	}
	for i, open := range []int{1, 2, 6, 5} {
		m.overview.History = append(m.overview.History, status.Point{Time: noon.Add(time.Duration(i-3) * time.Hour), Open: open, Blocked: min(i, 2), Stuck: i / 2})
	}
	pod, team := violation.Ref{Kind: "Pod", Name: "checkout-7d9f8-x2x4v"}, []string{`namespace.labels.team="payments"`}
	m.detail = status.Detail{
		Cluster: "prod-eu", Episode: "9f2c41d07b3a", Runbook: "https://runbooks.example.com/registry",
		Objects: []violation.Ref{pod}, ObjectCount: 14, Users: []string{"system:serviceaccount:kube-system:replicaset-controller"},
		Evidence: []status.Evidence{{Kind: "refusal", Object: pod, Action: violation.Deny, Verdict: "live", LastSeen: noon}},
		Path: status.Step{Route: "route", Matched: true, Children: []status.Step{
			{Route: "route.routes[0]", Name: "system", RefusedBy: `namespace=~"kube-.*"`, Value: "payments"},
			{Route: "route.routes[1]", Matchers: team, Matched: true, Final: true, Receiver: "payments"},
		}},
		Deliveries: []status.Delivery{
			{Receiver: "payments", Target: "#payments", State: status.Delivered, Why: "It has heard the latest change.", Told: violation.New, At: noon.Add(-time.Hour)},
			{Receiver: "archive", State: status.Failed, Why: "connection refused"},
			{Receiver: "pager", State: status.Muted, Why: "muted until Monday"},
			{Receiver: "tickets", State: status.Waiting, Why: "not yet open for 1d"},
		},
	}
	m.routes = status.Route{ID: "route", Receiver: "platform", Open: 3, Below: 2, Children: []status.Route{
		{ID: "route.routes[0]", Name: "system", Matchers: []string{`namespace=~"kube-.*"`}, Drop: true},
		{ID: "route.routes[1]", Matchers: team, Receiver: "payments", Open: 2},
	}}
	return m
}

// largeCluster has 100,000 open violations, in no order, and 5,000 namespaces with a route each.
func largeCluster() *madeUp {
	const violations, namespaces = 100_000, 5000
	m := sourceOf()
	m.rows = make([]status.Row, violations)
	routings := make([]status.Routing, namespaces)
	for i := range routings {
		routings[i].NamespaceLabels = map[string]string{"team": fmt.Sprint("team-", i/5), "env": fmt.Sprint("env-", i%5)}
		routings[i].Routes = []string{fmt.Sprintf("route.routes[%d]", i)}
	}
	for i := range m.rows {
		n := i * 7919 % violations
		m.rows[i] = row(fmt.Sprintf("team-%04d", n%namespaces), "Deployment", fmt.Sprintf("app-%05d", n), fmt.Sprintf("policy-%d", n%30), func(r *status.Row) {
			r.Message = fmt.Sprintf("container <web> pulls registry.example.com/app-%05d:1.4.2, which is not one of the trusted registries", n)
			r.LastSeen, r.Routing = noon.Add(-time.Duration(n)*time.Second), &routings[n%namespaces]
		})
	}
	m.detail.Path = status.Step{Route: "route", Matched: true}
	for i := range namespaces {
		id, matcher := fmt.Sprintf("route.routes[%d]", i), fmt.Sprintf(`namespace="team-%04d"`, i)
		m.routes.Children = append(m.routes.Children, status.Route{ID: id, Matchers: []string{matcher}, Receiver: "teams", Open: violations / namespaces})
		step := status.Step{Route: id, RefusedBy: matcher, Value: "team-4999"}
		if i == namespaces-1 {
			step = status.Step{Route: id, Matchers: []string{matcher}, Matched: true, Final: true, Receiver: "teams"}
		}
		m.detail.Path.Children = append(m.detail.Path.Children, step)
	}
	return m
}
